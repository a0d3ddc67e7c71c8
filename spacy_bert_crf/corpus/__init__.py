"""Reading labeled data, and converting it to spaCy's Docs."""
