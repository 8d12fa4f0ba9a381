"""What stands behind a neural stage in this process."""
