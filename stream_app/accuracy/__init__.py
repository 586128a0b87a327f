"""Measuring how often the machine's labels are wrong, from people's answers about a random sample.

`plan` divides a `sample` among strata, `drawing` draws it from the catalog, and `topic` stores it. `figures`
says what is estimated from the `answers`, `survey` has the estimators, and `report` puts them into words.
"""
