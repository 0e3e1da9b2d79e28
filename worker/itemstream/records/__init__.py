"""Bytes and files in, transactions out."""
