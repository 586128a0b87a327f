"""The stages of the triage agent: `validate`, `decide`, `route` and `count`, and the dead letters.

The stages use neither Kafka nor a clock. `reading` and `replay` work on what the stages have written.
"""
