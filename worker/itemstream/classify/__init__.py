"""Rule classifiers: AC-DS and weighted rules. They know nothing of Kafka or JSON."""
