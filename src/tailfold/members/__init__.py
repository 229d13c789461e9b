"""The models that vote in the ensemble."""
