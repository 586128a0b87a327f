"""Synthetic verdicts, and an independent model of what they come to. It shares no code with the product."""

import json
from collections import defaultdict
from datetime import UTC, datetime, timedelta

from tests.support.clients import current

FIRST_TO_LAST = ("conflict", "unresolved", "single", "adjudicated", "agreed")
CHOICES = {
    "metaresearch": [True, False, "unsure", None],
    "sts": [True, False, "unsure", None],
    "genre": ["review", "empirical", "unsure", None],
}


def verdict(work_id="W1", reviewer="r1", at=0, note=None, final=False, **answers):
    """`at` is seconds after a fixed time in the past, or None for a verdict with no time."""
    time = None if at is None else (datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=at)).isoformat()
    optional = {"time": time, "note": note, "final": final}
    given = {name: value for name, value in optional.items() if value not in (None, False)}
    return {"id": work_id, "reviewer": reviewer, "answers": answers, **given}


def resolutions_of(verdicts):
    """By id, without their revisions. Every verdict must have a time, and all must be in one zone."""

    def last(said):
        return max(said, key=lambda each: (each[0], each[1] is not None, str(each[1]).lower()))

    said = defaultdict(list)
    for each in verdicts:
        for question, answer in each["answers"].items():
            who = each["id"], question, each.get("final", False), each["reviewer"].lower()
            said[who].append((each["time"], answer))
    standing = defaultdict(lambda: ([], []))
    for (work_id, question, final, _), history in said.items():
        if last(history)[1] is not None:
            standing[work_id, question][final].append(last(history))

    works = defaultdict(dict)
    for (work_id, question), (answers, rulings) in standing.items():
        different = {answer for _, answer in answers}
        if rulings:
            answer, status = last(rulings)[1], "adjudicated"
        elif len(different) == 1:
            answer, status = answers[0][1], "single" if len(answers) == 1 else "agreed"
        else:
            answer, status = None, "conflict"
        if answer == "unsure":
            answer, status = None, "unresolved"
        works[work_id][question] = {"answer": answer, "status": status, "reviewers": len(answers)}
        if rulings and status == "unresolved":
            works[work_id][question]["ruled"] = True
    return {
        work_id: {
            "id": work_id,
            "status": min((each["status"] for each in answers.values()), key=FIRST_TO_LAST.index),
            "answers": answers,
        }
        for work_id, answers in works.items()
    }


def resolutions_in(feed):
    """What compaction would leave of the reviewed topic, in the form of `resolutions_of`."""
    found = {key.decode(): json.loads(message.value) for key, message in current(feed).items()}
    return {work_id: {k: v for k, v in each.items() if k != "revision"} for work_id, each in found.items()}


async def send_verdicts(site, *messages):
    """Each is a verdict, or a dict of `produce` arguments. The topic is made if need be."""
    if (topic := f"{site.prefix}.verdicts") not in site.admin.topics(site.prefix):
        site.admin.create(topic, site.partitions, retention_ms=-1)
    await site.send_to(
        topic, *(each if "value" in each else {"value": json.dumps(each)} for each in messages)
    )
