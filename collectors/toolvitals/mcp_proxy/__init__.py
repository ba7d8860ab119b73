"""A stdio proxy that watches, and can guard, the tool calls made to any MCP server."""
