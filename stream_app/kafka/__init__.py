"""Talking to Kafka: connections, topics, reading and writing, and the embedded broker."""
