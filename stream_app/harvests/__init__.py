"""Records in: reading harvesters' files, sending each once, reporting what it changed, and undoing it.

`sources`, `files` and `outbox` turn paths into messages. `taking` and `log` remember the files. `reader` and
`report` give the counts. `rehearsal` predicts a worker, for dry runs and for `complete` and `undo`.
"""
