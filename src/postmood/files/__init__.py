"""Users' files: posts in, and results out."""
