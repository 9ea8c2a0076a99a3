"""Reaches Neo's interfaces: through their bindings in a built neuro, and otherwise through the bridge."""

import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

FailureKind = Literal["invalid-input", "denied", "quota", "timeout", "unsupported", "failed"]

in_a_call = False


class Failure(Exception):
    """Raise this to fail with a message and a kind. Neo's own functions raise it too."""

    def __init__(self, message: str, kind: FailureKind = "failed") -> None:
        super().__init__(message)
        self.kind = kind


def bridge() -> Any:
    """`None` in a built neuro, and outside Neo."""
    return importlib.import_module("neo._runtime.bridge") if "neo_start" in sys.modules else None


def interface(name: str) -> Any:
    if not in_a_call:
        raise Failure("Neo's capabilities and HTTP work only during a call; use them inside a function")
    return sys.modules[f"wit_world.imports.{name}"]


def error_type() -> Any:
    """What the bindings raise for a WIT `err`."""
    return sys.modules["componentize_py_types"].Err


@contextmanager
def failures() -> Iterator[None]:
    try:
        yield
    except error_type() as error:
        raise Failure(error.value.message, error.value.kind.name.lower().replace("_", "-")) from None


def call(name: str, function: str, *arguments: object) -> Any:
    if bridged := bridge():
        return bridged.FUNCTIONS[f"{name}.{function}"](*arguments)
    bound = getattr(interface(name), function)
    with failures():
        return bound(*arguments)
