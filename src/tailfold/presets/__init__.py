"""Ready-made sections of params.yaml, and the data that they refer to."""
