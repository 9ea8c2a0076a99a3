"""Lets a call read the data files of the neuro and its packages, which lie outside the workspace."""

import builtins
import io
import os
import stat
import zlib
from typing import Any

from neo._runtime.report import STAGE

_packed: dict[str, bytes] = {}
_folders: set[str] = set()


def stock(top: str) -> None:
    for folder, _, names in os.walk(top.rstrip("/")):
        _folders.add(folder)
        for name in names:
            if not name.endswith((".py", ".pyi", ".wasm")) and ".dist-info" not in folder:
                with open(f"{folder}/{name}", "rb") as file:
                    _packed[f"{folder}/{name}"] = zlib.compress(file.read(), 3)


def _own(path: object) -> str | None:
    """Its tidy path, if it is one of theirs."""
    text = os.fspath(path) if isinstance(path, os.PathLike) else path
    return os.path.normpath(text) if isinstance(text, str) and text.startswith(STAGE) else None


def _content(path: str) -> bytes:
    if path not in _packed:
        raise FileNotFoundError(f"the neuro was built with no {path.split('/', 3)[-1]}")
    return zlib.decompress(_packed[path])


def install() -> None:
    real_open, real_stat = io.open, os.stat

    def open_any(file: Any, mode: str = "r", buffering: int = -1, *text: Any, **options: Any) -> Any:
        path = _own(file)
        if path is None:
            return real_open(file, mode, buffering, *text, **options)
        if not set(mode) <= set("rbt"):
            raise OSError("a neuro cannot change its own files; give a path in the workspace, such as out/a.txt")
        content = io.BytesIO(_content(path))
        return content if "b" in mode else io.TextIOWrapper(content, *text, **options)

    def stat_any(path: Any, **options: Any) -> os.stat_result:
        own = _own(path)
        if own is None:
            return real_stat(path, **options)
        kind, size = (stat.S_IFDIR, 0) if own in _folders else (stat.S_IFREG, len(_content(own)))
        return os.stat_result((kind | 0o555, 0, 0, 1, 0, 0, size, 0, 0, 0))

    vars(builtins)["open"] = vars(io)["open"] = open_any
    vars(os)["stat"] = stat_any
