"""The stages that code samples, and the chain that runs them in turn."""
