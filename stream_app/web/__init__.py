"""The read-only HTTP interface and the dashboard. Any worker answers for the whole deployment."""
