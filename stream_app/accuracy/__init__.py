"""What people's answers about a sample tell: how many works have a label, and how often the machine errs.

`drawing` takes a `sample` from a `frame` by a `plan`, and `topic` stores it. `reading` gives it its
`answers`. `weighting` and `survey` have the estimators, and `questions` applies them to the answers.
`estimates` and `report` are what the commands `estimate` and `accuracy` print.
"""
