"""Tables, JSON, RIS and archives, in and out. Nothing here knows what a work is."""
