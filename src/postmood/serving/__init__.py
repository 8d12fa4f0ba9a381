"""The code that runs inside tritonserver, and its launcher."""
