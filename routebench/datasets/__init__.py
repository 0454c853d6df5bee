"""Sets of instances: generated ones, and users' files."""
