"""Importing a fine-tuned Hugging Face token classifier as a pipeline."""
