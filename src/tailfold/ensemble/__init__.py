"""From the members' probabilities to labels and pseudo-labels."""
