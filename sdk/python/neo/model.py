"""The language model that the person chose. Needs `model = true`."""

import json
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from typing import Any, Literal

from neo import _host


@dataclass
class Message:
    role: Literal["system", "user", "assistant"]
    text: str


@dataclass
class Tool:
    name: str
    description: str
    parameters: dict[str, Any]
    """A JSON Schema."""


@dataclass
class ToolCall:
    name: str
    arguments: str
    """As the model wrote them, so perhaps not JSON."""


@dataclass
class Answer:
    text: str
    tool_calls: list[ToolCall]


def ask(question: str, *, system: str | None = None, schema: dict[str, Any] | None = None) -> str:
    """Asks one question. With a JSON Schema, the answer should be JSON that follows it."""
    opening = [Message("system", system)] if system else []
    return send([*opening, Message("user", question)], schema=schema).text


def send(
    messages: Iterable[Message],
    *,
    tools: Iterable[Tool] = (),
    schema: dict[str, Any] | None = None,
    on_text: Callable[[str], object] | None = None,
) -> Answer:
    """Waits for the whole answer. `on_text` gets each piece of text as it arrives."""
    if bridge := _host.bridge():
        asked = {"messages": [*map(asdict, messages)], "tools": [*map(asdict, tools)], "schema": schema}
        answer = bridge.ask_model(asked, on_text)
        return Answer(answer["text"], [ToolCall(**call) for call in answer["tool_calls"]])
    wit = _host.interface("model")
    request = wit.Request(
        [wit.Message(wit.Role[message.role.upper()], message.text) for message in messages],
        [wit.Tool(tool.name, tool.description, json.dumps(tool.parameters)) for tool in tools],
        None if schema is None else json.dumps(schema),
    )
    with _host.failures(), wit.ask(request) as completion:
        while isinstance(piece := completion.next(), wit.Piece_Text):
            if on_text:
                on_text(piece.value)
    return Answer(piece.value.text, [ToolCall(call.name, call.arguments) for call in piece.value.tool_calls])
