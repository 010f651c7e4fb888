"""The recordings that the behaviour measures take."""

from predprey_env.evaluation.recording import Recording, record

__all__ = ["Recording", "record"]
