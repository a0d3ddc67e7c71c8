"""Metrics, significance tests and the HTML report."""
