"""The deployment as a reader sees it, straight from Kafka. No worker needs to be running."""
