"""The totals stay small, however many labels and model versions the records bring."""

import json

from tests.support.records import work
from tests.support.stages import PARTITIONS, Deployment

FLOOD = 600


def odd_work(number):
    """A model and two genres of its own. The teachers agree on every third."""
    genres = {"genre_codex": f"a{number}", "genre_gemma": f"{'b' if number % 3 else 'a'}{number}"}
    return work(f"W{number}", prediction={"model_version": f"v{number}", "genre_consensus": None, **genres})


def test_a_flood_of_names_is_pooled_and_is_taken_back_exactly():
    deployment = Deployment()

    def rows_after(numbers):
        for number in numbers:
            deployment.send(odd_work(number))
        return sum(len(deployment.rows["totals", partition]) for partition in range(PARTITIONS))

    assert rows_after(range(FLOOD // 2)) == rows_after(range(FLOOD // 2, FLOOD))

    real = work()
    deployment.send(real)
    versions, genre = deployment.totals.model_versions, deployment.totals.agreement()["genre"]
    assert (len(versions), versions.total(), versions["(all others)"]) == (51, FLOOD + 1, FLOOD - 49)
    assert versions[real["prediction"]["model_version"]] == 1
    assert (len(genre.labels), genre.labels[-1]) == (9 + 20 + 1, "(all others)")
    assert (sum(map(sum, genre.confusion)), genre.agreement) == (FLOOD + 1, (FLOOD // 3 + 1) / (FLOOD + 1))
    assert deployment.totals.all_works.genre_agrees == FLOOD // 3 + 1
    last = json.loads(deployment.topics["review"][-1].value)["triage"]
    assert last["disagreement"]["axes"]["genre"]["codex"] == f"a{FLOOD - 1}"

    for number in range(FLOOD):
        deployment.send(None, b"W%d" % number)
    assert deployment.totals.model_versions == {real["prediction"]["model_version"]: 1}
    assert deployment.totals.confusion["genre"] == {("methods", "methods"): 1}
