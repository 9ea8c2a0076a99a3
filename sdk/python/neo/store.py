"""The neuro's own JSON values, kept between calls. Needs `store = true`."""

import json
from typing import Any

from neo import _host, _values


def get(key: str, default: Any = None) -> Any:
    stored = _host.call("store", "get", key)
    return default if stored is None else json.loads(stored)


def set(key: str, value: Any) -> None:
    """The value is kept if the call succeeds."""
    _host.call("store", "set", key, _values.to_json(value).encode())


def delete(key: str) -> None:
    _host.call("store", "delete", key)


def keys(prefix: str = "") -> list[str]:
    return list(_host.call("store", "keys", prefix))
