"""The stages, their entropy coder and transforms, and the models that name them."""
