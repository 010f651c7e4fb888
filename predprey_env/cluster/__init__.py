"""Starting Ray, and running tasks on it."""
