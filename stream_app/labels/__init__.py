"""The finished data set: the best label for each work and question, with its source.

`sources` picks a label, and `rows` makes the data set. `certificate` says which machine labels a sample
vouches for, by the statistical test in `thresholds`, and `findings` puts that into words. `datasheet`
describes the file, with the measured errors from `validation`.
"""
