"""A whole deployment in one file: all that cannot be derived, and nothing that can.

`saving` reads it from Kafka, with `work_items`. `restoring` writes it back as input, so that workers derive
the rest. `file` is the format. `replacing` guards an earlier file, and `claim` keeps two restores apart.
"""
