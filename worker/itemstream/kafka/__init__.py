"""The worker on Kafka: its poll loop, transactions, restore and topics."""
