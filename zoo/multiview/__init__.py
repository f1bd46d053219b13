"""Representations learned from two views of the same things."""
