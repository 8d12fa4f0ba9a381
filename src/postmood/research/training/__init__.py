"""From labelled posts to a checkpoint."""
