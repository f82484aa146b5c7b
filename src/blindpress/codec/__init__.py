"""Pictures to streams that can be cut anywhere, and back. It knows nothing of keys. docs/architecture.md maps it."""
