"""What `predict` returns, with its files and plots."""
