"""A seeded stream of verdicts and exclusions, and whether each verdict counted exactly once."""

from collections import Counter, defaultdict
from random import Random

from stream_app.triage.filters import Filters
from tests.support.catalogs import ask
from tests.support.guides import exclusion
from tests.support.records import encoded
from tests.support.verdicts import CHOICES, resolutions_in, resolutions_of, verdict

KINDS = {"new": 75, "repeated": 20, "invalid": 5, "exclusion": 0.2}
REVIEWERS = ["r1", "r2", "r3"]


class VerdictFeed:
    """Makes verdicts, and remembers them for `check`."""

    def __init__(self, seed):
        self._random = Random(seed)
        self.valid = []
        self.invalid = []
        self.excluded = set()
        self.exclusions = 0

    @property
    def sent(self):
        return len(self.valid) + len(self.invalid)

    def next_message(self, work_id):
        """The arguments of `produce`."""
        random = self._random
        [kind] = random.choices(list(KINDS), list(KINDS.values())) if self.valid else ["new"]
        if kind == "exclusion":
            reviewer = random.choice([*self.excluded] or REVIEWERS)
            self.excluded ^= {reviewer}
            self.exclusions += 1
            return exclusion(reviewer, excluded=reviewer in self.excluded, at=self.exclusions)
        if kind == "invalid":
            self.invalid.append(encoded(verdict(work_id, at=self.sent, genre="no such label")))
            return {"value": self.invalid[-1]}
        if kind == "repeated":
            self.valid.append(random.choice(self.valid))
        else:
            answers = {
                question: random.choice(CHOICES[question]) for question in random.sample([*CHOICES], 2)
            }
            reviewer = random.choice(REVIEWERS)
            at = self.sent // 10 + random.randrange(50)
            self.valid.append(verdict(work_id, reviewer, at, final=random.random() < 0.1, **answers))
        return {"value": encoded(self.valid[-1])}

    def resolutions(self):
        return resolutions_of(each for each in self.valid if each["reviewer"] not in self.excluded)

    async def check(self, site, works, *, compacted):
        """Assert that each verdict counted once. Only `works`, those on the routes, are in the catalog."""
        expected = self.resolutions()
        feed = (await site.read("reviewed"))["reviewed"]
        assert resolutions_in(feed) == expected
        revisions = defaultdict(list)
        for message in feed:
            revisions[message.key].append(int(message.header("metacan.revision")))
        for key, found in revisions.items():
            whole = sorted({*found}) if compacted else [*range(1, len(found) + 1)]
            assert found == whole, f"{key} lost or repeated a resolution"

        letters = await site.read_topic(f"{site.prefix}.verdicts.dead-letter")
        assert Counter(letter.value for letter in letters) == Counter(self.invalid)
        progress = await site.review_progress()
        assert +Counter(progress.works) == Counter(each["status"] for each in expected.values())
        assert (sum(progress.messages.values()), progress.lag) == (self.sent, 0)

        def statuses(snapshot):
            found = {status: snapshot.passing(Filters(status=[status])) for status in {*wanted.values()}}
            return {
                i: status
                for status, mask in found.items()
                for i in snapshot.ids(snapshot.in_topic_order(mask))
            }

        wanted = {work["id"]: expected.get(work["id"], {"status": "unreviewed"})["status"] for work in works}
        assert await ask(site, statuses) == wanted
