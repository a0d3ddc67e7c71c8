"""Output formats. Each writes a stream of tagged rows to a binary file."""
