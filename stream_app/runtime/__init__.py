"""A command's child processes: keeping them running, talking to them, and asking its workers how they are."""
