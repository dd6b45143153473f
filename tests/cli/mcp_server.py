"""An MCP server on the official Python SDK: mcp_server.py any|newest [PORT].

With "newest" it refuses the handshake of the revisions before 2026-07-28.
With a port it speaks HTTP on loopback, and otherwise over its pipes.
"""

import sys

import anyio
from mcp import MCPError
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, TextContent, Tool, ToolAnnotations

READS = ToolAnnotations(read_only_hint=True)


async def newest_only(context: ServerRequestContext, call_next: CallNext) -> HandlerResult:
    if context.method == "initialize":
        raise MCPError(code=-32601, message="Method not found")
    return await call_next(context)


class Server(MCPServer):
    async def list_tools(self) -> list[Tool]:
        tools = await super().list_tools()
        either = [
            {"properties": {name: {"type": kind}}, "required": [name]}
            for name, kind in [("id", "integer"), ("name", "string")]
        ]
        next(tool for tool in tools if tool.name == "find").input_schema = {"type": "object", "anyOf": either}
        return tools


server = Server("python", middleware=[newest_only] if sys.argv[1] == "newest" else [])


@server.tool(annotations=READS)
def revision(context: Context) -> str:
    return context.request_context.protocol_version


@server.tool(annotations=READS)
async def squares(numbers: list[int], context: Context) -> list[int]:
    await context.report_progress(1, 2, "halfway")
    await anyio.sleep(0.1)
    return [number**2 for number in numbers]


@server.tool(annotations=READS)
def sales() -> CallToolResult:
    rows = [{"town": "Malmö", "sold": 7}]
    return CallToolResult(content=[TextContent(type="text", text="Found 1 row.")], structured_content={"rows": rows})


@server.tool(annotations=READS)
def find(id: int | None = None, name: str | None = None) -> str:
    """Finds a tree."""
    return name or str(id)


@server.tool(annotations=READS)
def fail() -> str:
    raise ToolError("not today")


@server.tool(annotations=READS)
async def grow(context: Context) -> str:
    server.add_tool(lambda: "new", name="grown", annotations=READS)
    if revision(context) == "2026-07-28":
        await context.notify_tools_changed()
    else:
        await context.session.send_tool_list_changed()
    return "grew"


if len(sys.argv) > 2:
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[2]))
else:
    server.run()
