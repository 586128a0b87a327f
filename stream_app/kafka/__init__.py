"""Talking to Kafka: connections, administration, reading and writing. Nothing here knows about works."""
