"""Calls a neuro's function, and puts its output or its failure as Neo takes them."""

import importlib
import inspect
import json
import sys
from collections.abc import Callable
from typing import Any

from neo import Failure, _values
from neo._runtime.report import BuildError, describe


def answer(entry: Callable[[dict[str, Any]], Any], params: str) -> tuple[str | None, str]:
    """`None` and the output's JSON, or a failure's kind and its message."""
    try:
        output = entry(json.loads(params))
        if inspect.iscoroutine(output):
            output = importlib.import_module("asyncio").run(output)
        return None, _values.to_json({} if output is None else output)
    except BuildError as error:
        return "failed", str(error)
    except BaseException as error:
        trace, place = describe(error)
        if isinstance(error, Failure):
            kind, message = str(error.kind), str(error)
        else:
            print(trace, end="", file=sys.stderr)
            kind, message = "failed", f"{type(error).__name__}: {error}"
    return kind, (f"{message} ({place})" if place else message).encode(errors="replace").decode()
