"""PyMC declarations, written to be read and edited."""
