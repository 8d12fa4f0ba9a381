"""From a checkpoint to graphs and a Triton model repository."""
