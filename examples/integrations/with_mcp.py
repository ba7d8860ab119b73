"""An MCP client and server, here in one process. Either side alone is watched in the same way."""

import asyncio

from mcp import Client
from mcp.server.mcpserver import MCPServer

import toolvitals

toolvitals.init(agent="shop")
server = MCPServer("warehouse")


@server.tool()
def get_stock(sku: str) -> int:
    """Units of a product in stock."""
    return {"A1": 12}.get(sku, 0)


async def main() -> None:
    async with Client(server) as client:
        await client.list_tools()
        result = await client.call_tool("get_stock", {"sku": "A1"})
        print(result.content[0].text)


asyncio.run(main())
