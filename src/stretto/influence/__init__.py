"""Fitting, summarising, checking and drawing influence between processes."""
