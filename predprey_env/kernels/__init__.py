"""Numba building blocks. None checks bounds: whoever calls one has checked the shapes."""
