//! Scripts in the styles that real Agent Skills have, each run natively and in the sandbox.

use std::fs;

use crate::harness::*;

const SALES: &str = "region,amount,note\r\nnorth,10.5,\"a, b\"\r\nsüd,2,\r\nnorth,30,x\r\n";

/// Each one's words, and its stdin. `SKILL` stands for the skill's folder.
const CASES: [(&[&str], &str); 20] = [
    (&["node", "SKILL/scripts/corners.cjs"], SALES),
    (&["node", "SKILL/scripts/inventory.cjs", "docs"], ""),
    (&["node", "SKILL/scripts/inventory.cjs", "nowhere"], ""),
    (&["node", "SKILL/scripts/lines.mjs", "-vc", "1"], SALES),
    (&["node", "SKILL/scripts/lines.mjs", "missing.txt"], SALES),
    (
        &[
            "bash",
            "-c",
            "echo '{\"a\": [1, 2]}' | node -e 'console.log(JSON.parse(fs.readFileSync(0)).a)'",
        ],
        "",
    ),
    (
        &[
            "python3",
            "SKILL/scripts/report.py",
            "sales.csv",
            "--out",
            "out/report.md",
            "--format",
            "markdown",
        ],
        "",
    ),
    (
        &[
            "python3",
            "SKILL/scripts/report.py",
            "-",
            "--format",
            "json",
        ],
        SALES,
    ),
    (&["python3", "SKILL/scripts/report.py", "missing.csv"], ""),
    (
        &["python3", "SKILL/scripts/report.py", "--format", "xml"],
        "",
    ),
    (&["python3", "SKILL/scripts/scaffold.py", "new project"], ""),
    (&["python3", "SKILL/scripts/archive.py"], ""),
    (&["python3", "SKILL/scripts/orchestrate.py"], ""),
    (
        &["python3", "SKILL/scripts/packages.py"],
        "title: Ünï\nitems: [1, 2]\n",
    ),
    (
        &[
            "python3",
            "-m",
            "unittest",
            "discover",
            "-s",
            "SKILL/scripts",
            "-p",
            "check_*.py",
        ],
        "",
    ),
    (
        &["python3", "-m", "json.tool", "--sort-keys"],
        r#"{"b": 1, "a": [1.5]}"#,
    ),
    (
        &[
            "bash",
            "SKILL/scripts/audit.sh",
            "-v",
            "-o",
            "audit.txt",
            ".",
        ],
        "",
    ),
    (&["bash", "SKILL/scripts/audit.sh", "nowhere"], ""),
    (&["SKILL/scripts/tidy", "a b", "c"], "x=1\ny=2\n"),
    (
        &[
            "bash",
            "-c",
            "python3 SKILL/scripts/report.py sales.csv --format json | jq -r 'keys[]' | sort -r > keys",
        ],
        "",
    ),
];

fn world_with_files() -> World {
    let world = World::new();
    world.write("sales.csv", SALES);
    world.write("docs/a note.md", "# Title\nTODO: one\ntext\nTODO: two\n");
    world.write("docs/deep/b.md", "nothing\n");
    world
}

#[tokio::test]
async fn each_script_gives_the_stdout_status_and_files_that_it_gives_natively() {
    let skill = guests::repository().join("tests/external/skill");
    let tools = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("native-python");
    let setup = "test -d \"$0\" || python3 -m venv \"$0\"; \"$0/bin/pip\" install -q -r \"$1/requirements.txt\" pyyaml";
    let world = World::new();
    Run::of(
        world
            .prepare("sh")
            .args(["-ec", setup])
            .args([&tools, &skill]),
        "",
    )
    .await
    .ok();
    let path = format!("{}/bin:{}", tools.display(), std::env::var("PATH").unwrap());

    let (native, sandboxed) = (world_with_files(), world_with_files());
    let shown = sandboxed
        .neo(&["skill", "install", skill.to_str().unwrap(), "--yes"])
        .await
        .ok()
        .stderr;
    assert!(
        shown.contains("pyyaml") && shown.contains("tabulate") && !shown.contains("cannot run"),
        "{shown}"
    );
    for (words, stdin) in CASES {
        let with_skill = |folder: &str| {
            words
                .iter()
                .map(|word| word.replace("SKILL/", folder))
                .collect::<Vec<_>>()
        };
        let mut command = native.prepare("env");
        command.args(with_skill(&format!("{}/", skill.display())));
        let expected = Run::of(
            command
                .env("PATH", &path)
                .env("PYTHONDONTWRITEBYTECODE", "1")
                .env("LC_ALL", "C.UTF-8"),
            stdin,
        )
        .await;
        let own = if words.contains(&"discover") {
            "/skill/"
        } else {
            ""
        };
        let ran = Run::of(
            sandboxed
                .command(&["skill", "exec", "sampler", "--"])
                .args(with_skill(own)),
            stdin,
        )
        .await;
        assert_eq!(
            (ran.code, &ran.stdout),
            (expected.code, &expected.stdout),
            "{words:?}\n{ran:#?}\n{expected:#?}"
        );
        assert_eq!(
            tree(&sandboxed.workspace),
            tree(&native.workspace),
            "{words:?}"
        );
    }
}

#[tokio::test]
async fn the_real_http_clients_work_and_a_native_package_is_named_as_lacking() {
    let (world, site) = (World::new(), Site::start().await);
    let code = "import sys, httpx, requests
from urllib3.util.retry import Retry
session = requests.Session()
session.mount('http://', requests.adapters.HTTPAdapter(max_retries=Retry(2)))
print(session.get(sys.argv[1], params={'a': 1}).text, httpx.get(sys.argv[1] + '/?b').text, requests.__file__)
import docx";
    let folder = world.root.join("web");
    write(&folder.join("SKILL.md"), "Fetch things.");
    write(&folder.join("scripts/get.py"), code);
    fs::write(folder.join("requirements.txt"), "python-docx\n").unwrap();
    let shown = world
        .neo(&["skill", "install", "../web", "--yes", "--deny", "commands"])
        .await
        .ok()
        .stderr;
    assert_has(
        shown,
        "the package python-docx needs lxml, which is native code",
    );
    world.allow_site("web", &site).await;
    let ran = world
        .neo(&["skill", "exec", "web", "--", "scripts/get.py", &site.url])
        .await
        .exits(1);
    assert_eq!(
        ran.stdout, "a=1 b /0/packages/requests/__init__.py\n",
        "{ran:?}"
    );
    assert_has(ran.stderr, "needs lxml");
}
