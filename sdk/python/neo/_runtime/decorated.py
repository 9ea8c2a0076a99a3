"""Runs the function that has `@neuro`."""

import importlib
import inspect
import typing
from typing import Any

from neo import Failure, _values
from neo._runtime.report import APP, BuildError

MAIN = f"{APP}main.py"


class Decorated:
    """Its top level runs once, while it is built, so that calls start with that work done."""

    def __init__(self, inputs: list[str]) -> None:
        values = vars(importlib.import_module("main")).values()
        marked = {value for value in values if inspect.isfunction(value) and "is_neuro" in vars(value)}
        if len(marked) != 1:
            raise BuildError(f"main.py has {len(marked)} functions with `@neuro`; put it on exactly one")
        self.function = marked.pop()
        self.hints = typing.get_type_hints(self.function)
        parameters = inspect.signature(self.function).parameters.values()
        named = {each.name: each for each in parameters if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)}
        # An optional input that is left out arrives as None, unless the function has a default.
        self.absent = {name: None for name, each in named.items() if each.default is each.empty}

        where = f"`{self.function.__name__}` in main.py"
        for name in self.absent.keys() - set(inputs):
            raise BuildError(f"{where} takes `{name}`; add that under [inputs] in neuro.toml")
        if all(each.kind != each.VAR_KEYWORD for each in parameters):
            for name in set(inputs) - named.keys():
                raise BuildError(f"neuro.toml has the input `{name}`; add that parameter to {where}")

    def __call__(self, params: dict[str, Any]) -> Any:
        for name, value in params.items():
            try:
                params[name] = _values.as_type(value, self.hints.get(name))
            except (TypeError, ValueError) as error:
                raise Failure(f"`{name}` does not fit its type: {error}", "invalid-input") from None
        return self.function(**self.absent | params)
