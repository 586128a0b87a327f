"""The generator of `schemas/`. It is not installed with the service."""
