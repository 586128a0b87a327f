"""Running workers: one `run`, its worker and server processes, and their health."""
