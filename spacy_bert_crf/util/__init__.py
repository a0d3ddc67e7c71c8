"""Errors, output paths, fingerprints and pipeline loading, shared by every package."""
