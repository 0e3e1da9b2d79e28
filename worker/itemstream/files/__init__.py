"""Files in, and out the records that a topic would hold."""
