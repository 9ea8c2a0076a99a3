"""Permissions, and moving between the workspace and /tmp."""

import errno
import json
import os
import shutil
import stat
from typing import Any

import neo_start


def chmod(path: Any, mode: int, *, dir_fd: int | None = None, follow_symlinks: bool = True) -> None:
    if dir_fd is not None or isinstance(path, int):
        raise NotImplementedError("chmod takes only a path here")
    if not follow_symlinks and os.path.islink(path):
        return
    # `stat` gives no permissions here, so a mode that its owner could not read was worked out from none.
    if not mode & stat.S_IRUSR:
        mode |= json.loads(_call("file.permissions", path))
    _call("file.set-permissions", path, permissions=str(mode & 0o777))


def _call(function: str, path: Any, **arguments: str) -> bytes:
    status, _, reply = neo_start.call(function, os.fsencode(os.path.abspath(path)), **arguments)
    if status != 200:
        code = errno.ENOENT if status == 404 else errno.EACCES
        raise OSError(code, os.strerror(code), os.fspath(path))
    return reply


def move(source: Any, target: Any) -> None:
    if os.path.isdir(source):
        if os.path.isdir(target):
            os.rmdir(target)
        shutil.copytree(source, target, copy_function=_copy)
        shutil.rmtree(source)
    else:
        _copy(source, target)
        os.unlink(source)


def _copy(source: Any, target: Any) -> None:
    shutil.copy2(source, target)
    chmod(target, json.loads(_call("file.permissions", source)))
