"""Brings reviewers' decisions in from files.

`returned_files` reads a file as `rows`. `sheets`, `asreview` and `rayyan` find the decisions in those,
which become `entries`. `importing` compares the entries with the `history` in the verdicts topic.
"""
