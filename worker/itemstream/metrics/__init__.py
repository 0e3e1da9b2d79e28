"""What a worker tells Prometheus and its probes. No item or label text ever appears here."""
