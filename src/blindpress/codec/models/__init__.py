"""Models: what the stages have learned. The built-in ones lie in this folder."""
