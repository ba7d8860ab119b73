"""Watch and guard the tool calls of LLM agents."""
