"""Deployment files, and the generators of some of them."""
