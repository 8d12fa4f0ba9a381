"""The targets, which build, load and configure the neural stages: `cpu`, `cuda` and `tensorrt`."""
