"""The conversation that the call is part of. Needs `conversation = true`."""

import json
from typing import Any

from neo import _host, _values
from neo.model import Message


def history(limit: int = 50) -> list[Message]:
    """The last messages of earlier turns, oldest first, ready for a prompt."""
    return [Message(said.sender.name.lower(), said.text) for said in _host.call("conversation", "history", limit)]


def goal() -> str:
    """The message that began this turn."""
    return str(_host.call("conversation", "goal"))


def results() -> list[dict[str, Any]]:
    """The nodes that have ended in this turn: `{id, neuro, params}` with `out`, or `error` and `message`."""
    return list(json.loads(_host.call("conversation", "results")))


def catalogue() -> list[dict[str, Any]]:
    """The neuros that the profile offers: `{name, description, inputs, outputs}`."""
    return list(json.loads(_host.call("conversation", "catalogue")))


def variable(name: str) -> Any:
    return json.loads(_host.call("conversation", "get_variable", name) or "null")


def set_variable(name: str, value: Any) -> None:
    """`None` clears it."""
    _host.call("conversation", "set_variable", name, None if value is None else _values.to_json(value))


def stream_reply(text: str) -> None:
    """Shows the next part of the reply at once. Return the whole reply as well."""
    _host.call("conversation", "stream_reply", text)
