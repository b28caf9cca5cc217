"""Running chains: the runner, workers, checkpoints and model files."""
