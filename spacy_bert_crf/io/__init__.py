"""Listing, decoding, tables and writers, for labeled and unlabeled files."""
