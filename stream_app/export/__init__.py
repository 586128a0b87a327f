"""Takes works out of Kafka: chooses them, writes them as files for screening tools, or follows a route."""
