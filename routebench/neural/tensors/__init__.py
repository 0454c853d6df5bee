"""The attention model on torch tensors, for GPUs and training."""
