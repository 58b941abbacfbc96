"""The `agent` command."""
