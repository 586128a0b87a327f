"""The HTTP routes, the dashboard and the review page. Any server answers for the whole deployment."""
