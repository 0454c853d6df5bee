"""Decoding with any torch module, on any device."""
