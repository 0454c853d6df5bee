"""Training the attention model on the CPU: forward and backward kernels under autograd."""
