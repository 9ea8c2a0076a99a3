"""Runs a `code.py` that was written for the original Neo."""

import ast
import importlib.util
import json
import re
import sys
from collections.abc import Iterable
from typing import Any

import neo
from neo._runtime import shelf
from neo._runtime.report import APP, BuildError

CODE = f"{APP}code.py"
HISTORY_MESSAGES = 1000
# What `state` holds without the conversation.
OWN_KEYS = {"__llm", "__prompt"}


class Llm:
    def generate_text(self, user_msg: str, system_prompt: str = "") -> str:
        return neo.model.ask(str(user_msg), system=system_prompt)

    def generate_json(self, user_msg: str, system_prompt: str = "") -> str:
        answer = neo.model.ask(str(user_msg), system=system_prompt, schema={"type": "object"})
        fenced = re.fullmatch(r"\s*```\w*\n(.*)```\s*", answer, re.DOTALL)
        return fenced[1] if fenced else answer

    async def plan(self, query: str, system_prompt: str = "") -> Any:
        return json.loads(self.generate_json(query, system_prompt))


class Original:
    """Its top level runs on each call, since it was written to have files and a clock there."""

    def __init__(self, trees: dict[str, ast.Module]) -> None:
        functions = (node for node in trees[CODE].body if isinstance(node, ast.AsyncFunctionDef | ast.FunctionDef))
        entry = {function.name: function for function in functions}.get("run")
        positional = entry.args.posonlyargs + entry.args.args if entry else []
        if not entry or not positional:
            raise BuildError("code.py has no `async def run(state, **params)`; add one")
        nodes = [node for tree in trees.values() for node in ast.walk(tree)]
        texts = {node.value for node in nodes if isinstance(node, ast.Constant)}
        reads_the_turn = bool(set(_keys_read(nodes, {positional[0].arg, "state"})) - OWN_KEYS)
        self.implied = {
            "model": "__llm" in texts,
            "conversation": "__history" in texts or reads_the_turn,
            "inputs": [argument.arg for argument in positional[1:] + entry.args.kwonlyargs],
        }
        self.code = compile(trees[CODE], CODE, "exec", dont_inherit=True)

    def __call__(self, params: dict[str, Any]) -> Any:
        # Not `code`, which is a module of the standard library.
        module = importlib.util.module_from_spec(shelf.spec_of("neuro_code", CODE))
        sys.modules[module.__name__] = module
        exec(self.code, vars(module))
        return module.run(self._state(), **params)

    def _state(self) -> dict[str, Any]:
        state: dict[str, Any] = {}
        if self.implied["conversation"]:
            for node in neo.conversation.results():
                state.update(node.get("out") or {})
            goal = neo.conversation.goal()
            lines = [f"{message.role}: {message.text}" for message in neo.conversation.history(HISTORY_MESSAGES)]
            state.update({"goal": goal, "__history": "\n".join([*lines, f"user: {goal}"])})
        return state | {"__llm": Llm(), "__prompt": neo.prompt() or ""}


def _keys_read(nodes: Iterable[ast.AST], names: set[str]) -> Iterable[object]:
    """The keys in `state[key]`, `state.get(key)` and `key in state`. One that is worked out counts as any."""
    for node in nodes:
        match node:
            case (
                ast.Subscript(value=ast.Name(id=name), slice=key, ctx=ast.Load())
                | ast.Call(func=ast.Attribute(value=ast.Name(id=name), attr="get" | "pop"), args=[key, *_])
                | ast.Compare(left=key, ops=[ast.In() | ast.NotIn()], comparators=[ast.Name(id=name)])
            ) if name in names:
                yield key.value if isinstance(key, ast.Constant) else None
