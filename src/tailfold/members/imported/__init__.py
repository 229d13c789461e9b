"""Probabilities that were made elsewhere."""
