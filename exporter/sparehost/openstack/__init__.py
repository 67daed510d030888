"""Keystone, Nova and Placement."""
