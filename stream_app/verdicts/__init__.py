"""What people decide about works: their `verdicts`, each work's `ballots`, and its `resolution`.

`stages` are the steps of the agent that keeps these. `reading` and `progress` read them back from Kafka.
"""
