"""The same job in Kafka Streams and Quix Streams. Nothing here is a dependency of the product."""
