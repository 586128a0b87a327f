"""What it takes to try the service without a cluster or a harvester: a real Kafka, and synthetic records."""
