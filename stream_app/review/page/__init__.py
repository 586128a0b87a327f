"""What the review page works from: who may review, what there is to do, and what each person has answered.

A lead adds `reviewers`, and opens `queues`. These and the samples are the `tasks`, whose works `sharing`
hands out. `live` keeps all that current in a server, and saves verdicts.
"""
