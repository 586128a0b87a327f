"""Reads records from harvesters' files, in constant memory, and turns them into messages."""
