"""An MCP server written with the official package, on stdio or with an argument on HTTP."""

import os
import socket
import sys

import uvicorn
from mcp.server import MCPServer
from mcp.server.mcpserver import Image
from pydantic import BaseModel

server = MCPServer("notes")


class Point(BaseModel):
    x: int
    y: int


@server.tool()
def add(point: Point, more: int | None = None) -> int:
    """Adds\u200b the parts of a point."""
    return point.x + point.y + (more or 0)


@server.tool(name="read.variable")
def variable(name: str) -> str:
    return os.environ.get(name, "unset")


@server.tool()
def screenshot() -> Image:
    return Image(data=b"\x89PNG", format="png")


@server.tool()
def crash() -> str:
    os._exit(1)


if sys.argv[1:]:
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error")).run([listener])
else:
    server.run()
