"""The `itemstream` command."""
