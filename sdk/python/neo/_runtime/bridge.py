"""Neo's interfaces for a neuro that has not been built, and so has no bindings."""

import json
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import neo_start
from neo._host import Failure


def _send(function: str, body: bytes = b"", **arguments: str) -> tuple[dict[str, str], bytes | None]:
    status, headers, reply = neo_start.call(function, body, **arguments)
    if status == 400:
        kind: Any = headers["kind"]
        raise Failure(reply.decode(), kind)
    return headers, reply if status == 200 else None


def _text(function: str, body: str | None = None, **arguments: str) -> Any:
    _, reply = _send(function, (body or "").encode(), **arguments)
    return None if reply is None else reply.decode()


def _history(limit: int) -> list[SimpleNamespace]:
    history = json.loads(_text("conversation.history", limit=str(limit)))
    return [SimpleNamespace(sender=SimpleNamespace(name=said["role"]), text=said["text"]) for said in history]


def _run(argv: list[str], stdin: bytes, timeout_ms: int | None) -> SimpleNamespace:
    headers, both = _send("commands.run", stdin, argv=json.dumps(argv), timeout_ms=json.dumps(timeout_ms))
    both, end = both or b"", int(headers["stdout-bytes"])
    exit_code, truncated = json.loads(headers["exit-code"]), json.loads(headers["truncated"])
    return SimpleNamespace(exit_code=exit_code, stdout=both[:end], stderr=both[end:], truncated=truncated)


# Each takes and gives what its binding would.
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "assets.prompt": lambda: _text("assets.prompt"),
    "store.get": lambda key: _send("store.get", key=key)[1],
    "store.set": lambda key, value: _send("store.set", value, key=key),
    "store.delete": lambda key: _send("store.delete", key=key),
    "store.keys": lambda prefix: json.loads(_text("store.keys", prefix=prefix)),
    "conversation.history": _history,
    "conversation.goal": lambda: _text("conversation.goal"),
    "conversation.results": lambda: _text("conversation.results"),
    "conversation.catalogue": lambda: _text("conversation.catalogue"),
    "conversation.get_variable": lambda name: _text("conversation.get-variable", name=name),
    "conversation.set_variable": lambda name, value: _text("conversation.set-variable", value, name=name),
    "conversation.stream_reply": lambda text: _text("conversation.stream-reply", text),
    "commands.run": _run,
}


def ask_model(request: dict[str, Any], on_text: Callable[[str], object] | None) -> Any:
    """Gives `{text, tool_calls}`."""
    completion = _text("model.ask", json.dumps(request))
    while "tool_calls" not in (piece := json.loads(_text("model.next", completion=completion))):
        if on_text:
            on_text(piece["text"])
    return piece


def exchange(method: str, url: str, headers: list[tuple[str, str]], body: bytes, timeout: object) -> Any:
    return neo_start.http(method, url, headers, body, timeout if isinstance(timeout, int | float) else None)
