"""Bytes and strings to the arrays that models read."""
