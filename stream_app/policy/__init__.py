"""The policy: the settings that the rules go by, their file, their topic, and changing them."""
