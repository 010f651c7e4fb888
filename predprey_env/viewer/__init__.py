"""Watching episodes, in a window or as a GIF, and playing in them."""
