"""A document as HTML, LaTeX or terminal text, and each topic's tables and figures."""
