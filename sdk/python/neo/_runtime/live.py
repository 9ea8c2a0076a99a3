"""Runs a `main.py` that has not been built. Its arguments are its inputs' names, and its params are on stdin."""

import os
import sys
from typing import Any

import neo_start
from neo._runtime.answer import answer
from neo._runtime.decorated import MAIN, Decorated
from neo._runtime.report import APP


def run(params: dict[str, Any]) -> Any:
    try:
        return Decorated(sys.argv[1:])(params)
    except ModuleNotFoundError as error:
        error.msg = "; ".join([error.msg, *neo_start.why_packages_are_lacking()])
        raise
    finally:
        # To format a traceback, Python looks here for a file named `<unknown>`, which the workspace would refuse.
        os.chdir(APP)


def check() -> tuple[str | None, str]:
    """None of its code runs."""
    try:
        neo_start.code_of(MAIN)
    except SyntaxError as error:
        return "failed", f"main.py:{error.lineno}: {error.msg}"
    return None, "{}"


def main() -> None:
    sys.path.insert(0, APP.rstrip("/"))
    params = sys.stdin.read()
    kind, text = answer(run, params) if params else check()
    neo_start.call("process.return", text.encode(), **({"kind": kind} if kind else {}))
