"""Brings reviewers' decisions in from files, and writes out what they come to.

`files` cuts a returned file into records. `sheets`, `asreview` and `rayyan` find the decisions in those, and
`reading` gathers them as `entries`. `importing` compares the entries with the `history` in the verdicts
topic. `results` writes resolutions, single answers and the adjudicator's sheet.
"""
