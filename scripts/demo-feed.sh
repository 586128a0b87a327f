#!/bin/sh
# Prints the synthetic records of `make demo`, and a reviewer's link to standard error.
# The first time, it also draws a sample and reviews most of it.
set -u
program=$1
export METACAN_DATA_DIR="$2"

audit() {
    "$program" sample draw demo --size 600 --ask genre,study_design,about_ca_topic --seed 1 > /dev/null &&
        "$program" generate 560 --verdicts-for demo |
        awk '!/"final"/ || ++rulings % 8' | # Leaves some conflicts open.
        "$program" verdicts import -
}

if [ ! -e "$2/audited" ]; then
    "$program" generate 5000 || exit # Far more than a pipe holds, so by its end the worker has routed many.
    audit >&2 && touch "$2/audited"
fi

# A link is shown only once, so each start replaces the last one's.
"$program" queue open first-batch --route review --ask metaresearch,genre 2> /dev/null
"$program" reviewers revoke demo 2> /dev/null
echo "Review as “demo” at $("$program" reviewers add demo --adjudicator 2> /dev/null)" >&2

exec "$program" generate 1000000 --rate 200 --seed "$(date +%s)"
