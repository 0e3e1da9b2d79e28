"""Bytes in, transactions out."""
