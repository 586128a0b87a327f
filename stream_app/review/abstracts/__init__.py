"""Abstracts from OpenAlex. They have a topic of their own, so they outlast revisions and change no route."""
