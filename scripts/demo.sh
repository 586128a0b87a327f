#!/bin/sh
# `make demo`: goes once round the loop with synthetic data, and then serves the pages under a live feed.
set -eu
program=$1
folder=$2
questions=genre,study_design,about_ca_topic
export METACAN_DATA_DIR="$folder"

step() { printf '\n== %s\n' "$1"; }
first_paragraph() { sed '/^$/,$d'; }

if [ ! -e "$folder/labels.md" ]; then
    mkdir -p "$folder"
    "$program" broker --port 29092 > /dev/null 2>&1 & # Or else each command would start Kafka again.
    trap "kill $! 2> /dev/null; wait" EXIT
    trap exit INT TERM

    step "Harvest and route 5,000 synthetic records"
    "$program" generate 5000 > "$folder/works.jsonl"
    "$program" run "$folder/works.jsonl" --harvest first --once --web-port 0 > /dev/null
    "$program" harvests list

    step "Review: draw a sample, and make up the verdicts on most of it"
    "$program" sample show demo > /dev/null 2>&1 ||
        "$program" sample draw demo --size 1000 --ask "$questions" --seed 1 > /dev/null
    "$program" generate 950 --verdicts-for demo --error-rate genre=0.005 |
        awk '!/"final"/ || ++rulings % 20' | # Leaves some conflicts open.
        "$program" verdicts import -

    step "Measure"
    "$program" accuracy demo | first_paragraph
    "$program" estimate demo --ask about_ca_topic | first_paragraph

    step "Publish $folder/labels.csv, with its datasheet"
    "$program" labels --ask "$questions" --certify demo --format csv --datasheet "$folder/labels.md" \
        > "$folder/labels.csv"
fi

step "Serve the dashboard and the review page, while more records come"
{
    # A link is shown only once, so each start replaces the last one's.
    "$program" queue open first-batch --route review --ask metaresearch,genre 2> /dev/null || true
    "$program" reviewers revoke demo 2> /dev/null || true
    echo "Review as “demo” at $("$program" reviewers add demo --adjudicator 2> /dev/null)" >&2
    exec "$program" generate 1000000 --rate 200 --seed "$(date +%s)"
} | "$program" run -
