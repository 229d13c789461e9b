"""Scores, plots and submissions."""
