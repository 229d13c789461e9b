"""From the user's files to clean posts, folds and label counts."""
