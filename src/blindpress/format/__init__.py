"""The container: parse, write, truncate. docs/format.md specifies it."""
