"""Every module's source, kept in memory.

A built neuro has no files but the workspace's, and must never load code from there.
"""

import ast
import importlib.util
import linecache
import os
import sys
import zlib
from collections.abc import Callable
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

USELESS = {"__pycache__", "_pyrepl", "curses", "ensurepip", "idlelib", "pydoc_data", "tkinter", "turtledemo", "venv"}

_packed: dict[str, bytes] = {}
_files: dict[str, str] = {}
_namespaces: dict[str, str] = {}
after_import: dict[str, Callable[[ModuleType], None]] = {}


def stock(folder: str, package: str = "") -> None:
    """Takes in the modules under a folder. The first to have a name keeps it."""
    for entry in os.scandir(folder):
        stem = entry.name.removesuffix(".py")
        name = package + stem
        if "." in stem or stem in USELESS:
            continue
        if entry.is_dir():
            if name not in _files:
                _namespaces.setdefault(name, entry.path)
                stock(entry.path, f"{name}.")
        elif stem != entry.name:
            with open(entry.path, "rb") as file:
                _packed[entry.path] = zlib.compress(file.read(), 3)
            _files.setdefault(name.removesuffix(".__init__"), entry.path)


def file_of(name: str) -> str | None:
    return _files.get(name)


def source(path: str) -> str:
    return importlib.util.decode_source(zlib.decompress(_packed[path]))


class _Loader(SourceFileLoader):
    def get_data(self, path: str) -> bytes:
        return zlib.decompress(_packed[path]) if path in _packed else super().get_data(path)

    def path_stats(self, path: str) -> dict[str, float]:
        raise OSError("there is no bytecode cache")

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        if adapt := after_import.get(self.name):
            adapt(module)


class _Finder:
    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name in _files:
            return spec_of(name, _files[name])
        if name not in _namespaces:
            return None
        spec = ModuleSpec(name, None, is_package=True)
        spec.submodule_search_locations = [_namespaces[name]]
        return spec


def spec_of(name: str, path: str) -> ModuleSpec:
    spec = ModuleSpec(name, _Loader(name, path), origin=path)
    spec.has_location = True
    if path.endswith("/__init__.py"):
        spec.submodule_search_locations = [os.path.dirname(path)]
    return spec


def install() -> None:
    sys.meta_path.insert(sys.meta_path.index(PathFinder), _Finder)
    # Tracebacks would otherwise look in the workspace for each file, and for the `<unknown>` of a line that they parse.
    ast.parse.__defaults__ = ("", "exec")
    vars(linecache).update(
        updatecache=lambda path, _=None: source(path).splitlines(True) if path in _packed else [],
        checkcache=lambda _=None: None,
    )


def shut_out_files() -> None:
    sys.meta_path.remove(PathFinder)
    sys.path.clear()
