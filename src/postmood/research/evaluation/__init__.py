"""Scoring a model on labelled posts, and reporting it."""
