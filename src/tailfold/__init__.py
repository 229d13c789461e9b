"""Multilingual text classifiers for rare labels, as a DVC pipeline."""
