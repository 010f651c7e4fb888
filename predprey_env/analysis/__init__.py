"""Statistics, behaviour measures, figures and the HTML report."""
