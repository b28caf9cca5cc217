"""Experiments on the influence model."""
