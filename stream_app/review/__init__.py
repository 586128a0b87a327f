"""What people decide about works: their `verdicts`, each work's `ballots`, and its `resolution`.

`stages` are the steps of the agent that keeps these, and `reading` reads them back from Kafka.
"""
