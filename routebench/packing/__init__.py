"""Packings under way, compiled: what the packing heuristics and the tree search share."""
