"""Synthetic streams of transactions."""
