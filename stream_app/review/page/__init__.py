"""The review page's side of the server: who may review, what there is to do, and what each has answered.

Start reading at `service`. A lead adds `reviewers` and opens `queues`. The queues and the samples are the
`tasks`, whose works `assignments` hands out. `live` checks the tokens, and `sender` saves verdicts.
The answers in a practice queue are kept apart, in `practice`.
"""
