"""The read-only HTTP interface. Any worker answers for the whole deployment."""
