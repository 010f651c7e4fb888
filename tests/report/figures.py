"""Drawing takes most of a small report's time, so tests that read only its tables skip it."""

from predprey_env.report import page


def skip_figures(patch):
    patch.setattr(page, "render", lambda chart: {"svg": b"", "pdf": b""})
