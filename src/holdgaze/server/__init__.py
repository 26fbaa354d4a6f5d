"""Thin adapters over the library: the page, REST, OpenAI's API and MCP."""
