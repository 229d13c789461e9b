"""Synthetic posts for the labels that are both rare and being missed."""
