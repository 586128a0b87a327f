"""Backup and restore: one file with all of a deployment's data that workers cannot derive again.

`saving` reads it from Kafka, with `work_items`. `restoring` writes it back as input, so that workers derive
the rest. `file` is the format. `replacing` guards an earlier file, and `claim` keeps two restores apart.
"""
