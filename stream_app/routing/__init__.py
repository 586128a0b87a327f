"""The stages of the triage agent: `validate`, `decide`, `route` and `count`, and the dead letters.

The stages use neither Kafka nor a clock. `read_back`, `routed` and `replay` use what the stages have written.
"""
