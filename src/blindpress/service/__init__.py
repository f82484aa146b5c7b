"""The provider's HTTP service."""
