"""The HTTP server of `spacy-bert-crf serve`. It needs the `serve` extra."""
