"""Pictures of a world, in an array or a window."""
