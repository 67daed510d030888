"""Notices failed and recovered hosts between passes. Healing is the controller's job."""
