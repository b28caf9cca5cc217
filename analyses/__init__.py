"""Scripts on the public API: real recordings, experiments and benchmarks."""
