"""Data sets, training, evaluation and recipes."""
