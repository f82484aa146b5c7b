"""Many files: walking, stores, atomic writes and executors."""
