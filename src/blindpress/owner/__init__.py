"""What an owner does, with the key."""
