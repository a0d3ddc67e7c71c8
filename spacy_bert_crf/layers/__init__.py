"""Torch modules, free of spaCy."""
