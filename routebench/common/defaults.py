"""Defaults that the command line shows. This module imports nothing, so that help stays quick."""

RESULTS = "results/runs"
GATE = "results/gate.csv"
TEST_SEED = 1234
VALIDATION_SEED = 4321
