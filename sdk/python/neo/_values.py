"""Python's values, to and from JSON."""

import dataclasses
import datetime
import enum
import json
import types
import typing
from pathlib import PurePath
from typing import Any


def to_json(value: Any) -> str:
    text = json.dumps(value, default=_plain, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    # Half a surrogate pair would otherwise trap on its way to Neo.
    text.encode()
    return text


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, set | frozenset):
        return list(value)
    if isinstance(value, PurePath):
        return str(value)
    raise TypeError(f"JSON cannot hold a {type(value).__name__}; turn it into a string, a number, a list or a dict")


def as_type(value: Any, annotation: Any) -> Any:
    """A JSON value as the dataclass, enum, path, date or float that an annotation names."""
    origin, inner = typing.get_origin(annotation), typing.get_args(annotation)
    if value is None:
        return None
    if origin in (typing.Union, types.UnionType):
        choices = [choice for choice in inner if choice is not type(None)]
        return as_type(value, choices[0]) if len(choices) == 1 else value
    if origin in (list, set, frozenset) and isinstance(value, list):
        return origin(as_type(item, inner[0]) for item in value) if inner else value
    if origin is tuple and isinstance(value, list):
        kinds = inner if len(inner) == len(value) and ... not in inner else inner[:1] * len(value)
        return tuple(map(as_type, value, kinds)) if inner else tuple(value)
    if origin is dict and isinstance(value, dict):
        return {key: as_type(item, inner[1]) for key, item in value.items()} if inner else value
    if not isinstance(annotation, type):
        return value
    if dataclasses.is_dataclass(annotation) and isinstance(value, dict):
        hints = typing.get_type_hints(annotation)
        return annotation(**{name: as_type(item, hints.get(name)) for name, item in value.items()})
    if issubclass(annotation, datetime.date | datetime.time):
        return annotation.fromisoformat(value)
    return annotation(value) if issubclass(annotation, enum.Enum | PurePath | float) else value
