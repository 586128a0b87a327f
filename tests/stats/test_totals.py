"""The teachers' agreement."""

import pytest

from stream_app.stats.totals import agreement_of


def agreement(confusion, labels=None, classes=None):
    labels = labels or "abc"[: len(confusion)]
    cells = {(labels[i], labels[j]): n for i, row in enumerate(confusion) for j, n in enumerate(row) if n}
    return agreement_of(cells, tuple(classes or labels))


@pytest.mark.parametrize(
    ("confusion", "raw", "kappa", "ac1"),
    [
        pytest.param([[13, 0, 0], [0, 20, 7], [0, 4, 56]], 0.89, 0.79641, 0.84933, id="Gwet's handbook"),
        pytest.param([[118, 5], [2, 0]], 0.944, -0.02339, 0.94078, id="kappa's paradox"),
        pytest.param([[7, 0], [0, 0]], 1, None, 1, id="one label only"),
        pytest.param([[0, 3], [3, 0]], 0, -1, -1, id="never agreed"),
        pytest.param([[0, 0], [0, 0]], None, None, None, id="no works"),
    ],
)
def test_agreement(confusion, raw, kappa, ac1):
    found = agreement(confusion)
    assert (found.agreement, found.kappa, found.ac1) == pytest.approx((raw, kappa, ac1), abs=5e-6)
    assert (found.confusion, found.works) == (confusion, sum(map(sum, confusion)))


def test_ac1_counts_the_vocabularys_classes_and_not_those_that_occur():
    chance = 2 * 0.972 * 0.028 / 5
    assert agreement([[118, 5], [2, 0]], classes="abcdef").ac1 == pytest.approx(
        (0.944 - chance) / (1 - chance)
    )


def test_unknown_labels_are_counted_and_a_flood_of_them_is_pooled():
    found = agreement([[5, 1], [0, 2]], labels="az", classes="ab")
    assert (found.labels, found.confusion) == (["a", "b", "z"], [[5, 0, 1], [0, 0, 0], [0, 0, 2]])

    flood = agreement_of({(f"x{n}", f"y{n}"): 1 for n in range(5000)} | {("z", "z"): 5000}, ("a", "b"))
    assert (len(flood.labels), flood.labels[2], flood.labels[-1]) == (23, "z", "(all others)")
    assert (sum(map(sum, flood.confusion)), flood.agreement) == (10_000, 0.5)
