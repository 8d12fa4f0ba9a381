"""Building and checking each stage. These files are part of the key of the graph cache."""

OPSET = 21  # the first with both Gelu and quantisation in blocks
