"""Records in: reading them from harvesters' files, publishing them, and withdrawing works."""
