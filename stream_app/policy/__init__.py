"""The policy, which holds the settings of the rules: its model, its file, its topic, and applying it."""
