"""Building and checking each stage. These files are part of the key of the graph cache."""
