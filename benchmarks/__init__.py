"""The measurements of speed and memory that docs/performance.md reports."""
