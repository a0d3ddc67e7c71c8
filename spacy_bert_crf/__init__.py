"""BERT + BiLSTM + CRF named-entity recognition for spaCy."""
