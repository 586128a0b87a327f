"""Real Apache Kafka on loopback, for people who have no cluster. `sharing` is the way in."""
