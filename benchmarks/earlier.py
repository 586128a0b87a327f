"""CPU per record of this checkout against an earlier commit.

The commit is $AGAINST, by default the first release. Its code runs with this checkout's libraries.
"""

import os
import sys
from functools import partial

from benchmarks.contenders import FIRST_RELEASE, Checkout
from benchmarks.pairs import compare_cpu
from benchmarks.report import parse_options

records, commit = parse_options(__doc__, 50_000).records, os.environ.get("AGAINST", FIRST_RELEASE)
set_ups = {commit: partial(Checkout, commit=commit), "now": partial(Checkout, commit=None)}
sys.exit(compare_cpu(set_ups, records, f"CPU per record against {commit}", most=1))
