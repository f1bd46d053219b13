"""Classifiers that adapt to a new speaker."""
