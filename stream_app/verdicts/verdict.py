"""The verdict: a message with one reviewer's answers about one work, and the limits that it must keep to."""

import codecs
import contextlib
import functools
import re
import unicodedata
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any, Final

import msgspec

from stream_app.messages import Message, size_of
from stream_app.records.names import canonical_id
from stream_app.records.refusal import Code, Refusal, excerpt
from stream_app.records.spelling import composed, plainly_punctuated
from stream_app.records.vocabulary import QUESTIONS, UNSURE, Answer, Choices
from stream_app.routing.stamps import MAX_AHEAD_MS
from stream_app.triage.filters import suggestion

# Together these keep the ballots of one work within Kafka's usual limit of 1 MB for a message.
MAX_REVIEWER_LENGTH: Final = 100
MAX_NOTE_LENGTH: Final = 2000
MAX_REVIEWERS: Final = 50  # Of one work.
MAX_VERDICT_BYTES: Final = 64 * 1024  # Key, value and headers together.

CODES: Final = (Code.NOT_JSON, Code.MISSING_ID, Code.INVALID_FIELD, Code.TOO_LARGE)
"""The ways in which a verdict can be refused."""

REFUSED_HEADER: Final = "metacan.refused"
"""On a restored verdict that an earlier guide had no place for. It stays refused until it is replayed."""

EPOCH: Final = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND: Final = timedelta(microseconds=1)

_SPACED_PUNCTUATION: Final = re.compile(r" ?([-'.,]) ?")
_CACHED_KEYS: Final = 256
_FAR_FUTURE: Final = 200_000_000_000_000  # In milliseconds. No clock is ahead of the year 8307.


class Verdict(msgspec.Struct, frozen=True, omit_defaults=True):
    """One reviewer's answers about one work. As JSON it is a message of the verdicts topic."""

    id: str
    reviewer: str
    answers: dict[str, Answer | None]
    """By question. None takes an earlier answer back."""
    time: datetime
    final: bool = False
    """Whether this is an adjudicator's ruling."""
    note: str | None = None
    """None leaves an earlier note as it is, and an empty one takes it back."""
    synthetic: bool = False
    """Whether a program made it up."""
    not_before: datetime | None = None
    """The earliest time of the answers, if the real one is unknown. `time` is then when they came in."""
    guide: int | None = None
    """The version of the guide that she followed, where that is known."""
    title: str | None = None
    """The title that she read, where that is known."""

    @property
    def microseconds(self) -> int:
        """The time since 1970."""
        return microseconds_of(self.time)


def read_verdict(message: Message, timestamp: int, now: int, choices: Choices | None) -> Verdict:
    """Validate a message that has this timestamp. Raises `Refusal`, and nothing else.

    Both times are in milliseconds since 1970. Members that we do not know are ignored. `choices` are the
    guide's. With None, a question that the teachers do not have may be any, with any answer.
    """
    size = size_of(message)
    if size > MAX_VERDICT_BYTES:
        raise Refusal(Code.TOO_LARGE, f"verdict: {size:,} bytes is over the limit of {MAX_VERDICT_BYTES:,}")
    members = _members_of(message.value)
    work_id = _id_of(members.get("id"))
    reviewer = reviewer_name(members.get("reviewer"))
    answers = _answers_of(members.get("answers"))
    check_answers(answers, QUESTIONS if choices is None else choices, takes_others=choices is None)
    note = _note_of(members.get("note"))
    if not answers and note is None:
        raise _invalid("answers", "should have at least one question, unless there is a note")
    final = _flag_of(members, "final")
    synthetic = _flag_of(members, "synthetic")
    time = _time_of(members.get("time"), timestamp, now)
    not_before = _not_before_of(members.get("not_before"), time)
    # These two only say what she read, so a value of another kind is no cause to lose her answers.
    guide = members["guide"] if type(members.get("guide")) is int and 0 < members["guide"] < 2**31 else None
    title = members["title"] if isinstance(members.get("title"), str) else None
    return Verdict(work_id, reviewer, answers, time, final, note, synthetic, not_before, guide, title)


def read_ignoring_clock(message: Message, timestamp: int) -> Verdict | None:
    """Validate a message, whatever the time is and whatever the guide adds. Returns None if it is invalid."""
    with contextlib.suppress(Refusal):
        return read_verdict(message, timestamp, _FAR_FUTURE, None)
    return None


def check_answers(answers: Mapping[str, object], choices: Choices, *, takes_others: bool = False) -> None:
    """Raise `Refusal` for an answer that its question does not take, or for an unknown question."""
    for question, answer in answers.items():
        is_plain = isinstance(answer, bool | str | None)
        if question not in choices:
            if takes_others and is_plain:
                continue
            hint = suggestion(question.lower(), choices)
            raise _invalid("answers", f"{excerpt(question)} is not a question. {hint}")
        if answer is None or (is_plain and answer in choices[question]):
            continue
        if True in choices[question]:
            problem = f'should be true, false, "{UNSURE}" or null, not {_shown(answer)}'
        else:
            hint = suggestion(_shown(answer).strip("'").lower(), [*map(str, choices[question])])
            problem = f"{_shown(answer)} is not a label. {hint}"
        raise _invalid(f"answers.{question}", problem)


def microseconds_of(date: datetime) -> int:
    """Turn a date into a time since 1970."""
    return (date - EPOCH) // MICROSECOND


def date_of(microseconds: int) -> datetime:
    """Turn a time since 1970 into a date."""
    return EPOCH + microseconds * MICROSECOND


def reviewer_name(name: object) -> str:
    """Return a reviewer's name with its white space collapsed. Raises `Refusal`."""
    cleaned = " ".join(name.split()) if isinstance(name, str) else ""
    if not cleaned:
        raise _invalid("reviewer", f"should be a name, not {_shown(name)}")
    if len(cleaned) > MAX_REVIEWER_LENGTH:
        raise _too_long("reviewer", cleaned, MAX_REVIEWER_LENGTH)
    if not cleaned.isprintable():
        raise _invalid("reviewer", f"{_shown(name)} has a control character or an invisible one")
    return unicodedata.normalize("NFC", cleaned)


@functools.lru_cache(_CACHED_KEYS)  # Reading a row asks for the key of each of its ballots.
def reviewer_key(name: str) -> str:
    """Fold a name's case and punctuation, so that a person cannot agree with herself by typing it two ways.

    Accents and the spaces between words stay, since they can tell two people apart. A key is its own key.
    """
    words = " ".join(composed(composed(name).casefold()).split())
    closed_up = _SPACED_PUNCTUATION.sub(r"\1", plainly_punctuated(words))
    return plainly_punctuated(closed_up)  # Again, since closing up can make a run of dashes or quotes.


def _members_of(value: bytes | None) -> dict[str, Any]:
    if value is None:
        raise Refusal(Code.NOT_JSON, "verdict: the value is null. To take an answer back, give it as null")
    try:
        members = msgspec.json.decode(value.removeprefix(codecs.BOM_UTF8))
    except (ValueError, RecursionError) as error:
        raise Refusal(Code.NOT_JSON, f"verdict: {error}") from None
    if not isinstance(members, dict):
        raise Refusal(Code.NOT_JSON, f"verdict: should be a JSON object, not {_shown(members)}")
    return members


def _id_of(given: object) -> str:
    if isinstance(given, str) and (work_id := canonical_id(given)):
        return work_id
    raise Refusal(Code.MISSING_ID, f"id: should be W and digits, such as W123, not {_shown(given)}")


def _answers_of(answers: object) -> dict[str, Answer | None]:
    if not isinstance(answers, dict):
        raise _invalid("answers", f'should be like {{"metaresearch": true}}, not {_shown(answers)}')
    return answers


def _flag_of(members: dict[str, Any], name: str) -> bool:
    flag = members.get(name)
    if not isinstance(flag, bool | None):
        raise _invalid(name, f"should be true or false, not {_shown(flag)}")
    return bool(flag)


def _note_of(note: object) -> str | None:
    if not isinstance(note, str | None):
        raise _invalid("note", f"should be text, not {_shown(note)}")
    if note and len(note) > MAX_NOTE_LENGTH:
        raise _too_long("note", note, MAX_NOTE_LENGTH)
    return note


def _time_of(given: object, timestamp: int, now: int) -> datetime:
    """Read a verdict's time. One that is far ahead is refused, because no correction could be later."""
    is_believed = 0 <= timestamp <= now + MAX_AHEAD_MS
    sent = EPOCH + timedelta(milliseconds=timestamp if is_believed else now)
    if given is None:
        if not is_believed:
            raise _invalid("time", "missing, and the message has no timestamp, or one over an hour ahead")
        return sent
    time = _date_in("time", given)
    if time - sent > timedelta(milliseconds=MAX_AHEAD_MS):
        problem = f"{excerpt(given)} is over an hour after the message was sent, at {sent:%Y-%m-%dT%H:%M:%SZ}"
        raise _invalid("time", f"{problem}. Check the clock and the time zone")
    return time.astimezone(UTC)


def _not_before_of(given: object, time: datetime) -> datetime | None:
    if given is None:
        return None
    not_before = _date_in("not_before", given)
    if not_before > time:
        raise _invalid("not_before", f"{excerpt(given)} is after the verdict's time")
    return not_before.astimezone(UTC)


def _date_in(field: str, given: object) -> datetime:
    date = None
    with contextlib.suppress(ValueError, TypeError):
        date = datetime.fromisoformat(given)  # type: ignore[arg-type]
    if date is None or date.tzinfo is None or date < EPOCH:
        raise _invalid(field, f"should be like 2027-01-12T15:04:05Z, with a zone, not {_shown(given)}")
    return date


def _shown(value: object) -> str:
    """Quote a member's value. A missing one is None too."""
    if isinstance(value, list | dict):
        return "an array" if isinstance(value, list) else "an object"
    return excerpt(value) if isinstance(value, str) else msgspec.json.encode(value).decode()[:80]


def _invalid(field: str, problem: str) -> Refusal:
    return Refusal(Code.INVALID_FIELD, f"{field}: {problem}")


def _too_long(field: str, text: str, limit: int) -> Refusal:
    return Refusal(Code.TOO_LARGE, f"{field}: {len(text):,} characters is over the limit of {limit:,}")
