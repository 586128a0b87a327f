"""How people answer: on the review page, or in files that they return. Also the abstracts that they read."""
