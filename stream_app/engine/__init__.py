"""Exactly-once batches for a Faust app. docs/architecture.md says why Faust's own commit is not used.

Nothing here knows what the records mean.
"""
