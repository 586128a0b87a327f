"""Where a work goes and why. Pure functions of a record and a policy."""
