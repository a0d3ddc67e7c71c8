"""Tagging schemes. No other package knows a prefix or a tag number."""
