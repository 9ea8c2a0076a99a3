"""Imports all that a neuro's source names while it is built, to find what cannot work and to save each call time."""

import ast
import importlib
import importlib.util
import sys
from collections.abc import Iterator

from neo._runtime import shelf
from neo._runtime.report import APP, BuildError, short_path

NO_PROGRAMS = "a neuro cannot start programs; use `neo.commands`"
# These may import, but nothing in them works.
IMPOSSIBLE = {
    "multiprocessing": "a neuro has no processes; let a plan run several neuros at once",
    "socket": "a neuro has no sockets; use urllib, requests or httpx",
    "ssl": "a neuro has no sockets; urllib, requests and httpx do HTTPS without it",
    "subprocess": NO_PROGRAMS,
    "webbrowser": NO_PROGRAMS,
}
CATCHES_IT = {"ImportError", "ModuleNotFoundError", "Exception", "BaseException"}


def import_all(path: str, package: str = "", trees: dict[str, ast.Module] | None = None) -> dict[str, ast.Module]:
    """Returns the neuro's own modules that were reached, parsed. None of those is run."""
    trees = {} if trees is None else trees
    trees[path] = ast.parse(shelf.source(path), path)
    for node, is_optional in _imports(trees[path], False):
        for name, is_module in _names(node, package):
            file = shelf.file_of(name)
            if file and file.startswith(APP):
                if file not in trees:
                    import_all(file, name if file.endswith("/__init__.py") else name.rpartition(".")[0], trees)
            elif (is_module or file) and not _is_own_folder(name):
                why = _refusal(name)
                if why and not is_optional:
                    raise BuildError(f"{short_path(path)}:{node.lineno}: cannot import `{name}`: {why}")
    return trees


def _is_own_folder(name: str) -> bool:
    spec = None if "." in name else importlib.util.find_spec(name)
    folders = spec and spec.submodule_search_locations
    return bool(folders and folders[0].startswith(APP))


def _refusal(name: str) -> str | None:
    if name in IMPOSSIBLE:
        return IMPOSSIBLE[name]
    try:
        importlib.import_module(name)
    except ModuleNotFoundError as error:
        missing = error.name or name
        if missing.partition(".")[0] in sys.stdlib_module_names:
            return f"Python for wasm has no `{missing}`"
        if missing == name:
            return "it is not installed; if it is pure Python, add its package to requirements.txt"
        return f"it needs `{missing}`, which is not installed or is native code"
    except Exception as error:
        return f"it does not work in wasm ({type(error).__name__}: {error})"
    return None


def _imports(node: ast.AST, is_optional: bool) -> Iterator[tuple[ast.Import | ast.ImportFrom, bool]]:
    """Each import, and whether the code copes if it fails."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        yield node, is_optional
    guarded = _guarded(node)
    for child in ast.iter_child_nodes(node):
        yield from _imports(child, is_optional or child in guarded)


def _guarded(node: ast.AST) -> list[ast.stmt]:
    if isinstance(node, ast.Try):
        caught = [ast.unparse(handler.type) if handler.type else "Exception" for handler in node.handlers]
        return node.body if any(name in kinds for kinds in caught for name in CATCHES_IT) else []
    if isinstance(node, ast.If):
        test = ast.unparse(node.test)
        if any(word in test for word in ("TYPE_CHECKING", "__main__", "platform", "os.name", "version_info")):
            return node.body + node.orelse
    return []


def _names(node: ast.Import | ast.ImportFrom, package: str) -> Iterator[tuple[str, bool]]:
    """Each name with its parents, and whether it must be a module."""
    if isinstance(node, ast.Import):
        modules, members = [alias.name for alias in node.names], []
    else:
        modules = [importlib.util.resolve_name("." * node.level + (node.module or ""), package)]
        members = [f"{modules[0]}.{alias.name}" for alias in node.names]
    for module in modules:
        parts = module.split(".")
        yield from ((".".join(parts[: count + 1]), True) for count in range(len(parts)))
    yield from ((member, False) for member in members)
