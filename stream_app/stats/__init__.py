"""The stats tables: what a work adds to them, how they are stored, and reading them back from Kafka."""
