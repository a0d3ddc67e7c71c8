"""Conversion of a float pipeline to int8."""
