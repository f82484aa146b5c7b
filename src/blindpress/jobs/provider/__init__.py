"""Each of the provider's commands, as its work on one stored file. Nothing here holds a key."""
