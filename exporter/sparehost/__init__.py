"""Keeps spare compute hosts reserved, and says which hosts are protected."""

__version__ = "0.1.0"
