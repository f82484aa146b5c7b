"""How a store names its files."""
