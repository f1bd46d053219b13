"""What every method shares: the base modules, saving and loading, the catalogue and model cards."""
