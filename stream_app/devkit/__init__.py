"""An embedded Kafka and synthetic data, for trying the service without a cluster or a harvester."""
