"""Networks, their optimizer, and the algorithms. Torch, but no Ray."""
