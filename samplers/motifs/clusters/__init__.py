"""Sampling the cluster process: tables and sizes are explicit, and owners are summed out."""
