"""Keys, key slots and the authenticated encryption of layers. It knows nothing of pictures."""
