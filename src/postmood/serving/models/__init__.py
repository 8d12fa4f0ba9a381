"""The Python models that run inside tritonserver."""
