"""Commands: each parses its arguments, calls a flow or a reader, and prints."""
