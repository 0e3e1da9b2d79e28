"""NewMoment: the window, its bit-sequences and NewCET. Knows nothing of Kafka, JSON or files."""
