"""Tools for trying and developing the service: an embedded Kafka, synthetic records, and the schemas."""
