"""The labelling loop: which posts to label, which labels to doubt, and taking both back."""
