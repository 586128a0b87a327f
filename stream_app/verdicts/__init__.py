"""What people decide about works: each `verdict`, each work's `ballots`, its `resolution`, and `exclusions`.

`stages` are the steps of the agent that keeps these. `log`, `results` and `progress` read them back.
"""
