"""Thinc builders and the bridge to torch."""
