"""The attention model for training on the CPU: kernels in both directions, joined by autograd."""
