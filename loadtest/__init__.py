"""Load tests and benchmarks. Run them from the checkout: `python -m loadtest.NAME`, or through make."""
