"""The solver interface, SPECs, the registry, and users' own solvers."""
