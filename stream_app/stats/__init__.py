"""What a work adds to the tables, and what their rows say. Pure functions."""
