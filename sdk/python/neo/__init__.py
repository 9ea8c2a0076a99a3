"""Write a Neo neuro in Python: one typed function and one decorator.

Files are `open` and `pathlib`. HTTP is `urllib`, `requests` or `httpx`. The function is ordinary Python,
so it can be tested anywhere, but the modules here need Neo.
"""

from collections.abc import Callable
from typing import Any, TypeVar

from neo import _host, commands, conversation, model, store
from neo._host import Failure

__all__ = ["Failure", "commands", "conversation", "model", "neuro", "prompt", "store"]

_Function = TypeVar("_Function", bound=Callable[..., Any])


def neuro(function: _Function) -> _Function:
    """Makes a function, plain or async, the neuro's entry point.

    It gets each input as a keyword argument, and returns a dict or a dataclass.
    """
    function.__dict__["is_neuro"] = True
    return function


def prompt() -> str | None:
    """The text of the neuro's `prompt.txt`, if it has one."""
    text: str | None = _host.call("assets", "prompt")
    return text
