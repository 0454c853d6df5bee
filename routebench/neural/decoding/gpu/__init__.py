"""The attention model's decoder as one Triton kernel."""
