"""What people operate: the command line, the simulated phone, data generation and benchmarks."""
