"""Exactly-once triage of MétaCan records on Kafka. Start reading at `stream_app.app`.

The public interface is the command, the topics and the HTTP routes. These modules are not part of it.
"""
