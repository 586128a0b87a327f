"""The guide as a TOML file: writing all of it, and reading a file as a change to the guide in force."""

import re
import textwrap
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, Final

from stream_app.errors import Failure
from stream_app.files.toml import TomlFile, toml_value
from stream_app.guide.model import Guide, Label, Question, Text
from stream_app.records.refusal import excerpt
from stream_app.records.vocabulary import QUESTIONS
from stream_app.triage.filters import suggestion

_MAX_LENGTHS: Final = {"text": 300, "help": 4000}
_MAX_OWN_QUESTIONS: Final = 30
_MAX_LABELS: Final = 30  # Of one question.
_MAX_OWN_LABELS: Final = 150  # Of all the team's questions together.

_NAME: Final = re.compile("[a-z](?:_?[a-z0-9]){0,39}")
_LABEL: Final = re.compile("[a-z0-9](?:_?[a-z0-9]){0,39}")
_MAX_NAME_LENGTH: Final = 40
_RESERVED: Final = {"all": "`--ask all` asks every question", "constructor": "browsers reserve it"}
_CONTROL: Final = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ufffe\uffff]")
_FRENCH_SPACES: Final = "\u00a0\u202f"
_LANGUAGES: Final = Text.__struct_fields__
_FORM: Final = 'Write a section as [questions.metaresearch], and a setting as `help.en = "…"`.'
_PREAMBLE: Final = """\
# Change it with:  metacan-stream guide apply THIS_FILE
# What a file does not name stays as it is. A question of your own is yes or no, unless it has labels:
#
# [questions.setting]
# text = { en = "Where was it done?", fr = "Où a-t-elle été menée?" }
# labels = ["laboratory", "field_site"]
"""

SettingPath = tuple[str, ...]
Clash = Callable[[str], str | None]
"""Says why a new question, or a new label, cannot have a name."""


class GuideFile:
    """A file that changes the guide. Each fault raises `Failure`, with its line and its cause."""

    def __init__(self, text: str, name: str, question_clash: Clash, label_clash: Clash) -> None:
        self._file = TomlFile(text, name, kind="guide", form=_FORM)
        self._question_clash = question_clash
        self._label_clash = label_clash
        settings = self._table((), self._file.settings, ["questions"])
        self.questions = self._table(("questions",), settings.get("questions", {}))
        """The file's settings, for each question that it names."""

    def applied_to(self, before: Mapping[str, Question]) -> dict[str, Question]:
        """Return the questions as this file leaves them."""
        questions = dict(before)
        for name, given in self.questions.items():
            path = "questions", name
            if name not in questions:
                self._check_name(path, name, _NAME, questions, self._question_clash)
            questions[name] = self._question(path, given, questions.get(name, Question()))
            if questions[name].text == Text():
                hint = suggestion(name, before) if name not in before else ""
                meant = f" {hint}" if hint.startswith("Did") else ""
                raise self.fault(path, f"a question of your own needs a `text`.{meant}")
            own = [each for name, each in questions.items() if name not in QUESTIONS]
            if len(own) > _MAX_OWN_QUESTIONS or sum(len(each.labels) for each in own) > _MAX_OWN_LABELS:
                limits = f"{_MAX_OWN_QUESTIONS} questions of your own, with {_MAX_OWN_LABELS} labels in all"
                raise self.fault(path, f"the guide would be over the limit of {limits}.")
        return questions

    def fault(self, path: SettingPath, problem: str) -> Failure:
        """The error for one of the file's settings."""
        key = ".".join(step if _LABEL.fullmatch(step) else excerpt(step) for step in path)
        return Failure(f"{self._file.name}, line {self._file.line_of(path)}: {key}: {problem}")

    def _question(self, path: SettingPath, given: object, before: Question) -> Question:
        settings = self._table(path, given, Question.__struct_fields__)
        labels = before.labels
        if "labels" in settings:
            labels = self._labels((*path, "labels"), settings["labels"], labels)
        return Question(*self._wording(path, settings, before), labels)

    def _labels(self, path: SettingPath, given: object, before: Mapping[str, Label]) -> dict[str, Label]:
        """Read a list, which names every label, or a section, which adds labels or rewords some."""
        if isinstance(given, list):
            if not all(isinstance(code, str) for code in given) or len({*given}) < len(given):
                raise self.fault(path, 'should name each label once, as in ["laboratory", "field_site"].')
            labels = {code: before.get(code, Label()) for code in given}
        elif isinstance(given, dict):
            labels = {**before} | {
                code: self._label((*path, code), each, before.get(code, Label()))
                for code, each in given.items()
            }
        else:
            raise self.fault(path, f"should be a list of names, or a section, not {excerpt(given)}.")
        if path[1] in QUESTIONS and labels.keys() != before.keys():
            new = [code for code in labels if code not in before]
            hint = f" {excerpt(new[0])} is not one. {suggestion(new[0], before)}" if new and before else ""
            where = (*path, new[0]) if new and isinstance(given, dict) else path
            raise self.fault(where, f"the teachers answer this question too, so its labels are fixed.{hint}")
        if len(labels) == 1 or len(labels) > _MAX_LABELS:
            raise self.fault(path, f"should be 2 to {_MAX_LABELS} labels, not {len(labels):,}.")
        for code in (code for code in labels if code not in before):
            where = (*path, code) if isinstance(given, dict) else path
            self._check_name(where, code, _LABEL, labels.keys() - {code}, self._label_clash)
        return {code: labels[code] for code in before} if path[1] in QUESTIONS else labels

    def _label(self, path: SettingPath, given: object, before: Label) -> Label:
        if isinstance(given, dict) and given.keys().isdisjoint(_LANGUAGES):
            return Label(*self._wording(path, self._table(path, given, Label.__struct_fields__), before))
        return Label(self._text(path, given, before.text, "text"), before.help)

    def _wording(
        self, path: SettingPath, settings: Mapping[str, Any], before: Question | Label
    ) -> tuple[Text, Text]:
        return (
            self._text((*path, "text"), settings.get("text", {}), before.text, "text"),
            self._text((*path, "help"), settings.get("help", {}), before.help, "help"),
        )

    def _text(self, path: SettingPath, given: object, before: Text, part: str) -> Text:
        """Read a text by language. A plain string is the English."""
        texts = {"en": before.en, "fr": before.fr}
        by_language = {"en": given} if isinstance(given, str) else self._table(path, given, _LANGUAGES)
        for language, text in by_language.items():
            where = path if isinstance(given, str) else (*path, language)
            if not isinstance(text, str):
                raise self.fault(where, f"should be text in quotation marks, not {excerpt(text)}.")
            if control := _CONTROL.search(text):
                raise self.fault(where, f"has the control character {excerpt(control[0])}.")
            if text != texts[language]:  # Or its indents could change each time that it is applied.
                lines = textwrap.dedent(text).strip()
                texts[language] = lines if part == "help" else re.sub(r"[ \t\n]+", " ", lines)
            if len(texts[language]) > _MAX_LENGTHS[part]:
                length = len(texts[language])
                raise self.fault(where, f"{length:,} characters is over the limit of {_MAX_LENGTHS[part]:,}.")
        return Text(**texts)

    def _table(self, path: SettingPath, given: object, known: Collection[str] = ()) -> dict[str, Any]:
        if not isinstance(given, dict):
            parts = f", with {' or '.join(known)}" if known else ""
            raise self.fault(path, f"should be a section{parts}, not {excerpt(given)}. {_FORM}")
        for key in given if known else ():
            if key not in known:
                raise self.fault((*path, key), f"is not a setting here. {suggestion(key.lower(), known)}")
        return given

    def _check_name(
        self, path: SettingPath, name: str, rule: re.Pattern[str], others: Collection[str], clash: Clash
    ) -> None:
        squeezed = re.sub("[^a-z0-9]", "", name.lower())
        if twin := next((each for each in others if each.replace("_", "") == squeezed), None):
            raise self.fault(path, f"{excerpt(name)} is too like {twin}. Did you mean that?")
        if len(name) > _MAX_NAME_LENGTH or not rule.fullmatch(name):
            form = f"up to {_MAX_NAME_LENGTH} lower-case letters, digits and underscores, such as field_site"
            raise self.fault(path, f"{excerpt(name)} should be {form}. What people read goes in `text`.")
        if cause := (rule is _NAME and _RESERVED.get(name)) or clash(name):
            raise self.fault(path, f"{excerpt(name)} cannot be used, since {cause}. Choose another name.")


def as_toml(guide: Guide) -> str:
    """Write a guide as a commented file, which changes nothing if it is applied to that guide."""
    lines = [f"# The coding guide for metacan-stream, version {guide.version}.", _PREAMBLE]
    for name, question in guide.questions.items():
        lines += [f"[questions.{name}]", *_settings(question), ""]
        for code, label in question.labels.items():
            lines += [f"[questions.{name}.labels.{code}]", *_settings(label), ""]
    return "\n".join(lines)


def _settings(worded: Question | Label) -> Iterator[str]:
    for part in _MAX_LENGTHS:
        for language in _LANGUAGES:
            text: str = getattr(getattr(worded, part), language)
            lines = [toml_value(line, unescaped=_FRENCH_SPACES)[1:-1] for line in text.split("\n")]
            if len(lines) > 1:
                yield "\n".join([f'{part}.{language} = """', *lines]) + '"""'
            elif text:
                yield f'{part}.{language} = "{lines[0]}"'
