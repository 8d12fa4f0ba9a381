"""A post's path through a loaded model. Start with `engine.py`."""
