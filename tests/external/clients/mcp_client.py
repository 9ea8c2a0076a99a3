"""Drives Neo with the official MCP client. Takes the protocol mode, and Neo's program or a URL and its token."""

import asyncio
import contextlib
import json
import os
import sys
from pathlib import Path

import httpx2
from mcp import Client, StdioServerParameters, types
from mcp.client.streamable_http import streamable_http_client

mode, target, *token = sys.argv[1:]
home = Path(os.environ["NEO_HOME"])
asked, answers, swapped = [], [], asyncio.Event()


async def elicit(_context, params):
    asked.append(params.message)
    return types.ElicitResult(action="accept", content={"allow": answers.pop(0)})


async def on_message(message):
    if isinstance(message, types.ToolListChangedNotification):
        swapped.set()


def connect(with_token=True, **options):
    if not token:
        server = StdioServerParameters(command=target, args=["mcp"], env=dict(os.environ))
    else:
        headers = {"authorization": f"Bearer {token[0]}"} if with_token else {}
        server = streamable_http_client(target, http_client=httpx2.AsyncClient(headers=headers, timeout=600))
    return Client(server, mode=mode, message_handler=on_message, cache=None, **options)


async def call(client, name, fails=False, **arguments):
    result = await client.call_tool(name, arguments)
    assert bool(result.is_error) == fails, result
    return result.structured_content or json.loads(result.content[0].text)


async def settled(client, thread):
    while (task := await call(client, "neo_task_status", thread_id=thread))["status"] == "RUNNING":
        pass
    return task


async def tools_and_plans(client):
    tools = {tool.name: tool for tool in (await client.list_tools()).tools}
    assert tools["prime_checker"].input_schema["required"] == ["number"]
    assert tools["prime_checker"].output_schema["properties"]["is_prime"]["type"] == "boolean"
    assert tools["read_file"].annotations.read_only_hint and not tools["read_file"].annotations.open_world_hint
    assert tools["write_file"].annotations.destructive_hint and tools["http_get"].annotations.open_world_hint
    assert not [name for name in tools if name.startswith("dev_") or "grant" in name or "install" in name]
    assert (await call(client, "prime_checker", number=97))["is_prime"]
    assert (await call(client, "read_file", fails=True, path="../home/neo.db"))["error"] == "denied"
    assert "conversation" in (await call(client, "dev_save", fails=True))["message"]
    nodes = {
        "a": {"neuro": "echo", "params": {"text": "é"}},
        "b": {"neuro": "write_file", "params": {"path": "out.txt", "content": "{{a.reply}}"}},
    }
    assert (await call(client, "run_plan", nodes=nodes))["status"] == "completed"
    assert Path("out.txt").read_text() == "Echo: é"
    assert (await call(client, "run_plan", fails=True, nodes={"a": {"neuro": "nothing"}}))["faults"]
    assert "conversation" in str(await call(client, "run_plan", fails=True, nodes={"a": {"neuro": "dev_save"}}))


async def approvals(client):
    answers.extend([False, True])
    await call(client, "run_command", fails=True, command="touch refused")
    await call(client, "run_command", command="touch allowed")
    assert "runs touch refused" in asked[0] and Path("allowed").exists() and not Path("refused").exists()


async def hot_swap(client):
    async with contextlib.AsyncExitStack() as stack:
        news = None if mode == "legacy" else await stack.enter_async_context(client.listen(tools_list_changed=True))
        folder = home / "staged"
        folder.mkdir()
        (folder / "neuro.toml").write_text("name = 'fresh'\ndescription = 'New'\ncapabilities.store = true")
        (folder / "main.js").write_text("export const run = () => ({});")
        folder.rename(home / "skills/fresh")
        await (swapped.wait() if news is None else anext(aiter(news)))
    assert "fresh" in [tool.name for tool in (await client.list_tools()).tools]
    refusal = await call(client, "fresh", fails=True)
    assert "consent" in refusal["message"] and "neo skill grant" not in refusal["message"]


async def tasks(client):
    Path("sub").mkdir()
    for outside in ["..", "/", "missing"]:
        await call(client, "neo_submit_task", fails=True, message="Hi", workspace=outside)
    for command in ["/undo", "turn on neuro dev mode"]:
        await call(client, "neo_submit_task", fails=True, message=command, workspace=".")
    first = (await call(client, "neo_submit_task", message="wait seconds=3000", workspace="sub"))["thread_id"]
    busy = await call(client, "neo_submit_task", fails=True, message="Hi", workspace=".")
    assert (busy["error"], busy["thread_id"]) == ("WORKSPACE_BUSY", first)
    assert (await call(client, "neo_stop_task", thread_id=first))["status"] == "TERMINATED"

    thread = (await call(client, "neo_submit_task", message="Write it", workspace=f"{Path.cwd()}/sub"))["thread_id"]
    assert (await settled(client, thread))["status"] == "WAITING_FOR_FEEDBACK"
    await call(client, "neo_send_feedback", thread_id=thread, message="The first")
    assert (await settled(client, thread))["status"] == "COMPLETED" and Path("sub/first.txt").exists()
    page = await call(client, "neo_get_messages", thread_id=thread, limit=2, before=4)
    assert [message["text"] for message in page["messages"]] == ["Which one?", "The first"] and page["has_more"]

    answers.append(False)
    await call(client, "neo_send_feedback", thread_id=thread, message="run_command command='touch sly'")
    await call(client, "neo_send_feedback", thread_id=thread, message="read_file path=yes")
    assert (await settled(client, thread))["status"] == "FAILED" and "touch sly" in asked[-1]
    assert not Path("sub/sly").exists()
    assert [task["thread_id"] for task in (await call(client, "neo_list_tasks"))["tasks"]] == [thread, first]


async def main():
    async with connect(elicitation_callback=elicit) as client:
        assert (client.protocol_version >= "2026") == (mode != "legacy")
        for part in [tools_and_plans, approvals, hot_swap, tasks]:
            await part(client)
    # With no elicitation, or over HTTP with no token, nobody is asked.
    async with connect(with_token=False, elicitation_callback=elicit if token else None) as client:
        assert (await call(client, "run_command", fails=True, command="touch unasked"))["error"] == "denied"
    assert len(asked) == 3


asyncio.run(main())
