"""Measuring how often the machine's labels are wrong, from people's answers about a random sample.

A `sample` is laid out by a `plan`, drawn once, and kept in its `topic`. `figures` says what is estimated from
the `answers`, and `survey` says how.
"""
