"""The CoDe network in PyTorch."""
