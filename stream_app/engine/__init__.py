"""Exactly-once batches for the agents of a Faust app. The engine does not know what the messages mean.

`app`, `tables` and `batch` are what an agent sees. Behind each agent, a `supervisor` keeps the worker in
a consumer `group`, runs each `assignment`, and lets every `partition` commit after its `recovery`.
docs/architecture.md says why Faust's own commit is not used.
"""
