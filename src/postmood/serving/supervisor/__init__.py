"""What `postmood serve` runs around tritonserver."""
