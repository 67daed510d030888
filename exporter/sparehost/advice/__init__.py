"""The cheapest way to make every VM safe. Nothing here changes a cloud."""
