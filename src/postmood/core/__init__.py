"""Posts and results, errors, storage, the stages' tensors, and a checkpoint's manifest."""
