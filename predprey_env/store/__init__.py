"""Run folders, the storage beneath them, and checkpoints."""
