"""Messages and stored rows in, messages and changed rows out. No Kafka and no clock."""
