"""Exactly-once batches for the agents of a Faust app. The engine does not know what the messages mean.

An agent's code uses `app`, `tables` and `batch`. The `supervisor` keeps the worker in the agent's consumer
`group`, and runs each `assignment`. There `recovery` restores each `partition`, which then commits batches.
docs/architecture.md says why Faust's own commit is not used.
"""
