"""Triage: deciding a work's route and its reasons. All of it is pure functions of a record and a policy."""
