"""The coding guide: the questions that people answer, and how they are put in English and French.

`model` is the guide, `topic` keeps its versions in Kafka, and `file` reads and writes it as TOML.
"""
