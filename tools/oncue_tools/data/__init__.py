"""Training data from the simulated world."""
