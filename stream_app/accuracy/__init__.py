"""Measuring how often the machine's labels are wrong, from people's answers about a random sample.

`plan` divides a `sample` among strata, `drawing` draws it from the catalog, and `topic` stores and closes it.
`reading` gives it its `answers`, from which `progress` and `figures` follow. `survey` has the estimators, and
`report` puts the figures into words.
"""
