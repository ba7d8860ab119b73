"""A real MCP server for the proxy's tests."""

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

server = MCPServer("depot")
served = []


@server.tool()
def get_stock(sku: str, bins: list[int] | None = None) -> int:
    """How many are left."""
    served.append(sku)
    return 8 + sum(bins or ())


@server.tool()
def reserve(sku: str) -> str:
    """Always fails."""
    raise ToolError("depot closed")


@server.tool()
def lookup(订单号: str) -> str:
    """查询订单"""
    return "查询失败" if 订单号 == "无" else "无错误"


@server.tool()
def times_served() -> int:
    return len(served)


if __name__ == "__main__":
    server.run()
