"""Influence on rates: events that set off events."""
