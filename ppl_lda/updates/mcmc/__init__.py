"""What Gibbs does between two sweeps, for the sites that are not conjugate."""
