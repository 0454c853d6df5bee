"""Experiment files: reading them, finding their results, and archives for reviewers."""
