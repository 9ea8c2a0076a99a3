//! What is known of modules and programs by their names.

use std::collections::HashSet;
use std::sync::LazyLock;

/// The modules that import with no package. That includes `requests` and `httpx`.
pub(super) fn is_standard(module: &str) -> bool {
    static NAMES: LazyLock<HashSet<&str>> = LazyLock::new(|| {
        include_str!("standard_modules.txt")
            .split_whitespace()
            .collect()
    });
    NAMES.contains(module)
}

/// Widely used packages of pure Python, by the module that they give. No other import is ever taken for a
/// package's name, since anyone could have published one under it.
pub(super) const WELL_KNOWN: [(&str, &str); 43] = [
    ("PyPDF2", "pypdf2"),
    ("attr", "attrs"),
    ("attrs", "attrs"),
    ("bibtexparser", "bibtexparser"),
    ("bs4", "beautifulsoup4"),
    ("certifi", "certifi"),
    ("chardet", "chardet"),
    ("click", "click"),
    ("colorama", "colorama"),
    ("dateutil", "python-dateutil"),
    ("defusedxml", "defusedxml"),
    ("docutils", "docutils"),
    ("dotenv", "python-dotenv"),
    ("feedparser", "feedparser"),
    ("frontmatter", "python-frontmatter"),
    ("html2text", "html2text"),
    ("html5lib", "html5lib"),
    ("httpx", "httpx"),
    ("icalendar", "icalendar"),
    ("jinja2", "jinja2"),
    ("markdown", "markdown"),
    ("markdownify", "markdownify"),
    ("mpmath", "mpmath"),
    ("networkx", "networkx"),
    ("openpyxl", "openpyxl"),
    ("packaging", "packaging"),
    ("pygments", "pygments"),
    ("pyparsing", "pyparsing"),
    ("pypdf", "pypdf"),
    ("pytz", "pytz"),
    ("requests", "requests"),
    ("rich", "rich"),
    ("six", "six"),
    ("sympy", "sympy"),
    ("tabulate", "tabulate"),
    ("toml", "toml"),
    ("tomli", "tomli"),
    ("tqdm", "tqdm"),
    ("typing_extensions", "typing-extensions"),
    ("urllib3", "urllib3"),
    ("xlsxwriter", "xlsxwriter"),
    ("yaml", "pyyaml"),
    ("zoneinfo", "tzdata"),
];

/// Likewise those that have native code, or need a package that has. They work only in the jail.
pub(super) const NATIVE: [(&str, &str); 46] = [
    ("Bio", "biopython"),
    ("PIL", "pillow"),
    ("aiohttp", "aiohttp"),
    ("anndata", "anndata"),
    ("anthropic", "anthropic"),
    ("astropy", "astropy"),
    ("cryptography", "cryptography"),
    ("cv2", "opencv-python-headless"),
    ("docx", "python-docx"),
    ("duckdb", "duckdb"),
    ("fitz", "pymupdf"),
    ("fontTools", "fonttools"),
    ("geopandas", "geopandas"),
    ("h5py", "h5py"),
    ("imageio", "imageio"),
    ("jsonschema", "jsonschema"),
    ("lxml", "lxml"),
    ("matplotlib", "matplotlib"),
    ("mcp", "mcp"),
    ("numpy", "numpy"),
    ("openai", "openai"),
    ("orjson", "orjson"),
    ("pandas", "pandas"),
    ("pdf2image", "pdf2image"),
    ("pdfminer", "pdfminer.six"),
    ("pdfplumber", "pdfplumber"),
    ("pikepdf", "pikepdf"),
    ("plotly", "plotly"),
    ("polars", "polars"),
    ("pptx", "python-pptx"),
    ("psutil", "psutil"),
    ("pyarrow", "pyarrow"),
    ("pydantic", "pydantic"),
    ("pymupdf", "pymupdf"),
    ("pypdfium2", "pypdfium2"),
    ("pytesseract", "pytesseract"),
    ("rdkit", "rdkit"),
    ("regex", "regex"),
    ("reportlab", "reportlab"),
    ("scipy", "scipy"),
    ("seaborn", "seaborn"),
    ("shapely", "shapely"),
    ("skimage", "scikit-image"),
    ("sklearn", "scikit-learn"),
    ("statsmodels", "statsmodels"),
    ("xarray", "xarray"),
];

/// The standard library's modules that WASI has no room for.
pub(super) const ONLY_NATIVE_STANDARD: [&str; 14] = [
    "bz2",
    "ctypes",
    "curses",
    "dbm",
    "fcntl",
    "grp",
    "lzma",
    "mmap",
    "multiprocessing",
    "pty",
    "pwd",
    "resource",
    "termios",
    "tty",
];

pub(crate) fn is_well_known(package: &str) -> bool {
    WELL_KNOWN.iter().any(|(_, known)| *known == package)
}

pub(crate) fn is_a_host_program(name: &str) -> bool {
    HOST_PROGRAMS.contains(&name)
}

/// Programs that scripts commonly start, and the sandbox lacks.
pub(super) const HOST_PROGRAMS: [&str; 25] = [
    "aws",
    "az",
    "cargo",
    "claude",
    "docker",
    "dotnet",
    "ffmpeg",
    "gcloud",
    "gh",
    "git",
    "java",
    "kubectl",
    "libreoffice",
    "npm",
    "npx",
    "pandoc",
    "pdflatex",
    "pdftoppm",
    "pdftotext",
    "pnpm",
    "soffice",
    "ssh",
    "terraform",
    "wget",
    "yarn",
];

/// The interpreter that a script needs, by its extension.
pub(super) const OTHER_LANGUAGES: [(&str, &str); 5] = [
    ("ts", "tsx"),
    ("ps1", "pwsh"),
    ("rb", "ruby"),
    ("pl", "perl"),
    ("R", "Rscript"),
];
