"""Tagging files in bulk."""
