"""Calling a postmood server."""
