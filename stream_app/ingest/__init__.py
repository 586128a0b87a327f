"""Records from the files that harvesters hold, in constant memory."""
