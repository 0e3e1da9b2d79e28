"""The reading side: an ordinary consumer of the output topics."""
