"""The records that harvesters send: their models, their vocabularies, and how bytes become a record."""
