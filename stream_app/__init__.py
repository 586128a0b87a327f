"""Exactly-once triage of MétaCan records on Kafka. Start reading at `stream_app.app`.

The public interface is the commands, topics, files, HTTP routes and metrics. No Python module is part of it.
"""
