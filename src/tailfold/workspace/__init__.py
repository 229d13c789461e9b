"""What the stages share: the repo's paths, and what tells DVC that a result is out of date."""
