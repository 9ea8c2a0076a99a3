"""LangGraph's side. For each line of input, `WORK DURABILITY`, it does that work once and prints its seconds."""

import functools
import operator
import sqlite3
import sys
import time
import uuid
from typing import Annotated, TypedDict

from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode

NODES = 100


class Sum(TypedDict):
    sum: Annotated[int, operator.add]


def adding(is_chain):
    graph, names = StateGraph(Sum), [f"n{index}" for index in range(NODES)]
    for before, name in zip([START, *names], names, strict=False):
        graph.add_node(name, lambda _: {"sum": 1})
        graph.add_edge(before if is_chain else START, name)
    return graph, {"sum": 0}, lambda state: state["sum"] == NODES


@tool
def echo(text: str) -> str:
    """Repeats a text."""
    return f"Echo: {text}"


def agent():
    """The tool's result is the reply, so that it makes one model call as Neo does."""
    model = ChatOpenAI(model="scripted", api_key="none", streaming=True).bind_tools([echo])
    graph = StateGraph(MessagesState)
    graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    graph.add_node("tools", ToolNode([echo]))
    for edge in [(START, "model"), ("model", "tools"), ("tools", END)]:
        graph.add_edge(*edge)
    return graph, {"messages": [("user", "Say x")]}, lambda state: state["messages"][-1].content == "Echo: x"


@functools.cache
def compiled(work, durability):
    graph, start, is_right = agent() if work == "turn" else adding(work == "chain")
    saver = SqliteSaver(sqlite3.connect(f"{work}-{durability}.db", check_same_thread=False))
    saver.setup()
    saver.conn.execute("PRAGMA synchronous = NORMAL")
    return graph.compile(checkpointer=saver), start, is_right


for line in sys.stdin:
    graph, start, is_right = compiled(*line.split())
    config = {"configurable": {"thread_id": uuid.uuid4().hex}, "recursion_limit": 2 * NODES}
    started = time.perf_counter()
    state = graph.invoke(start, config, durability=line.split()[1])
    print(time.perf_counter() - started, flush=True)
    assert is_right(state), state
