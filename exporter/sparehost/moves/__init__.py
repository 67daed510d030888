"""All that changes a cloud: holding spares, draining them, and evacuating onto them."""
