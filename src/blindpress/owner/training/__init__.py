"""Training a model: choosing images, learning each chain that suits the scheme, and keeping the best."""
