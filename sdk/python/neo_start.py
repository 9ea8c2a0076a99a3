"""What each Python process runs first, in the interpreter that needs no build. `host/sandbox/src/script` starts it.

It runs at every start, so whatever few scripts need is in `stand_ins`, and is imported on first use.
"""

import errno
import importlib
import json
import marshal
import os
import sys
import threading
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from types import CodeType, ModuleType
from typing import Any

OWN = "/usr/local/lib/neo"
ARCHIVE = "/usr/local/lib/python314.zip"
REST_OF_THE_LIBRARY = "/usr/local/lib/python3.14"
PACKAGES = "/0/packages"
READ_ONLY = ("/0/", "/skill/", "/usr/local/lib/")
# The interpreter has small versions of these. A package of the same name takes their place.
HTTP_CLIENTS = ("requests", "httpx")

# The interpreter's own modules: its import of the bridge, and its command line.
http: Callable[..., tuple[int, list[tuple[str, str]], bytes]] = sys.modules["_bashkit"].http
command_line: Any = sys.modules["_bashkit_boot"]


def call(function: str, body: bytes = b"", **arguments: str) -> tuple[int, dict[str, str], bytes]:
    """One of Neo's own functions. Gives its status, headers and body."""
    named = [(name.replace("_", "-"), value) for name, value in arguments.items()]
    status, headers, reply = http("POST", f"neo:{function}", named, body, None)
    return status, dict(headers), reply


def code_of(path: str) -> CodeType:
    if path.startswith(READ_ONLY):
        status, _, bytecode = call("python.bytecode", os.path.normpath(path).encode())
        if status == 200:
            cached: CodeType = marshal.loads(bytecode)
            return cached
    with open(path, "rb") as file:
        return compile(file.read(), path, "exec", dont_inherit=True)


def exec_module(loader: SourceFileLoader, module: ModuleType) -> None:
    exec(code_of(loader.path), vars(module))
    if loader.name in HTTP_CLIENTS and loader.path.startswith(PACKAGES):
        getattr(importlib.import_module("neo._runtime.web"), f"adapt_{loader.name}")(module)


def on_first_use(module: str, name: str) -> Callable[..., Any]:
    def stand_in(*arguments: object, **options: object) -> Any:
        return getattr(importlib.import_module(f"stand_ins.{module}"), name)(*arguments, **options)

    return stand_in


def across_folders(rename: Callable[..., None]) -> Callable[..., None]:
    """Scripts expect to rename a file from /tmp into the workspace."""

    def renaming(src: Any, dst: Any, **options: Any) -> None:
        try:
            rename(src, dst, **options)
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            on_first_use("files", "move")(src, dst)

    return renaming


class Popen:
    """Becomes the real stand-in when it is made, so that it can be named in annotations before then."""

    def __new__(cls, *arguments: object, **options: object) -> Any:
        return on_first_use("processes", "Popen")(*arguments, **options)

    def __class_getitem__(cls, _: object) -> type:
        return cls


def fill_in_what_wasi_lacks() -> None:
    for name, function in [("get_code", lambda loader, _: code_of(loader.path)), ("exec_module", exec_module)]:
        setattr(SourceFileLoader, name, function)
    for name in ("start", "join"):
        setattr(threading.Thread, name, on_first_use("threads", name))
    vars(sys.modules["concurrent.futures"])["__getattr__"] = on_first_use("threads", "executor_named")
    vars(sys.modules["subprocess"])["Popen"] = Popen
    vars(os).update(
        chmod=on_first_use("files", "chmod"),
        rename=across_folders(os.rename),
        replace=across_folders(os.replace),
        system=on_first_use("processes", "system"),
        umask=lambda _: 0o022,
        _exit=lambda status: call("process.exit", status=str(status)),
        **dict.fromkeys(("getuid", "geteuid", "getgid", "getegid"), lambda: 1000),
    )
    # An open file has no path to ask Neo about, so it keeps the permissions that it was made with.
    vars(os)["fchmod"] = lambda *_: None


def find_libraries(extra: str) -> None:
    sys.path[:] = [*filter(None, extra.split(":")), PACKAGES, ARCHIVE, f"{OWN}/stand_ins", REST_OF_THE_LIBRARY, OWN]
    sys.path_importer_cache.pop(REST_OF_THE_LIBRARY, None)
    sys.modules["http"].__path__.append(f"{REST_OF_THE_LIBRARY}/http")
    for client in HTTP_CLIENTS:
        if os.path.isdir(f"{PACKAGES}/{client}"):
            for name in [name for name in sys.modules if name.partition(".")[0] == client]:
                del sys.modules[name]


def run_file(typed: str, arguments: list[str]) -> None:
    path = os.path.abspath(typed)
    # A skill's script must find its neighbours and assets, even when it was named from the workspace.
    own = "/skill" + path.removeprefix("/workspace")
    if os.path.exists(own) and os.path.samefile(own, path):
        path = own
    sys.argv = [typed, *arguments]
    sys.path.insert(0, os.path.dirname(path))
    exec(code_of(path), vars(command_line._fresh_main(path)))


def why_packages_are_lacking() -> list[str]:
    if not os.path.exists(f"{PACKAGES}/LACKING.txt"):
        return []
    with open(f"{PACKAGES}/LACKING.txt") as file:
        return file.read().splitlines()


def report(error: BaseException) -> None:
    """As Python would, without the frames that started the script."""
    trace = error.__traceback__
    while trace and trace.tb_frame.f_code.co_filename.startswith((OWN, f"{ARCHIVE}/_bashkit", "<frozen runpy")):
        trace = trace.tb_next
    if isinstance(error, ModuleNotFoundError):
        error.add_note("neo: only the standard library and a skill's pure Python packages are here")
        for why in why_packages_are_lacking():
            error.add_note(why)
    sys.excepthook(type(error), error.with_traceback(trace), trace)


def start() -> int:
    sys.modules["neo_start"] = sys.modules["__main__"]
    process = json.loads(call("process.describe")[2])
    os.environ.update(process["env"])
    sys.executable = "/usr/bin/python3"
    fill_in_what_wasi_lacks()
    find_libraries(os.environ.get("PYTHONPATH", ""))
    try:
        if process["cwd"] != "/":
            os.chdir(process["cwd"])
        mode, value, arguments, flags = command_line._parse(process["argv"][1:])
        if flags["warnings"]:
            vars(importlib.import_module("warnings"))["_processoptions"](flags.pop("warnings"))
            flags["warnings"] = []
        if mode == "script" and os.path.isfile(value) and not flags["x"]:
            run_file(value, arguments)
            return 0
        if "SKILL_DIR" in os.environ:
            sys.path.append("/skill")
        return int(command_line._execute(mode, value, arguments, flags))
    except command_line._UsageError as error:
        print(error, file=sys.stderr)
        return 2
    except Exception as error:
        report(error)
        return 1


if __name__ == "__main__":
    # The first process has no folder of its own yet, and must not look for modules in the workspace.
    sys.path.remove("")
    sys.exit(start())
