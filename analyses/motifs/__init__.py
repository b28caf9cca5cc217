"""The motif model on simulated and real recordings."""
