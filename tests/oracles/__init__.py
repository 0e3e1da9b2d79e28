"""Slow, plain versions to test against. They share no code with the package."""
