"""What a provider does, with no key."""
