"""Measures and statistics: numbers in, numbers out."""
