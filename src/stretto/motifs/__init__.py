"""Fitting temporal motifs, and what is made of a fit."""
