"""Events, durations, options and the readers."""
