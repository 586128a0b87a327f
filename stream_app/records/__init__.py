"""What a harvester sends: the models, their vocabularies, and how bytes become a record."""
