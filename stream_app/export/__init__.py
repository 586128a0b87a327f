"""Works as files for screening tools, one format a module, and the ids in such a file."""
