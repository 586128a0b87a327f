"""Simulated teams of reviewers. `python -m tests.review.simulated_teams` prints how often the rule fires."""

from random import Random

from stream_app.review.agreement import Pairings

CAREFUL = 0.015  # Two such reviewers agree 97% of the time.
CARELESS = 0.44  # She agrees with them 56% of the time.


def team(slips, works, each=2, *, questions=1, who=None, hardness=None):
    """`slips` has each reviewer's chance of a wrong answer, and `each` of them, or `who`, judge a work.

    A reviewer slips on all of a work's questions at once, so that answers are not independent. `hardness`
    names a work's questions by its reviewers, and gives everybody a further chance to slip on it.
    """
    names = [f"r{number + 1}" for number in range(len(slips))]

    def simulate(random):
        judged = []
        for _ in range(works):
            chosen = who(random) if who else random.sample(range(len(slips)), each)
            kind, more = hardness(random, chosen) if hardness else ("q", 0)
            answers = {names[at]: random.random() >= slips[at] + more for at in chosen}
            judged.append({f"{kind}{number}": answers for number in range(questions)})
        return Pairings(judged, names, ()).apart().keys()

    return simulate


def tie_breaker(random):
    """r3 is as careful as r1 and r2, and is asked only where they differ."""
    judged = []
    for _ in range(600):
        answers = {name: random.random() >= 0.08 for name in ("r1", "r2", "r3")}
        if answers["r1"] == answers["r2"]:
            del answers["r3"]
        judged.append({"q": answers})
    return Pairings(judged, ["r1", "r2", "r3"], ()).apart().keys()


def mostly_r1_and_r3(random):
    return random.choices([(0, 2), (0, 1), (1, 2)], [8, 1, 1])[0]


def hard_for_r3(random, chosen):
    return ("hard", 0.3) if random.random() < (0.9 if 2 in chosen else 0.1) else ("easy", 0)


def hard_for_r1_and_r3(random, chosen):
    return "q", 0.3 * ({*chosen} == {0, 2})


def some_hard_works(random, chosen):
    return "q", 0.4 * (random.random() < 0.2)


ONE_OF_THREE = [CAREFUL, CAREFUL, CARELESS]
# Each has a simulation, and the reviewers who should be pointed out.
TEAMS = {
    "1 careless of 3, 200 works, two to a work": (team(ONE_OF_THREE, 200), {"r3"}),
    "1 careless of 3, 200 works, all on each": (team(ONE_OF_THREE, 200, 3), {"r3"}),
    "1 careless of 3, 300 works, mostly with r1": (team(ONE_OF_THREE, 300, who=mostly_r1_and_r3), {"r3"}),
    "2 careless of 6, 300 works": (team([CAREFUL] * 4 + [CARELESS] * 2, 300), {"r5", "r6"}),
    "1 careless of 3, 10 works of 14 questions": (team(ONE_OF_THREE, 10, 3, questions=14), set()),
    "1 careless of 2, 300 works": (team([CAREFUL, CARELESS], 300), set()),
    "3 alike, 60 works of 14 questions": (team([0.15] * 3, 60, questions=14), set()),
    "6 alike, 300 works, a fifth hard": (team([0.05] * 6, 300, hardness=some_hard_works), set()),
    "3 alike, one gets a harder question": (team([CAREFUL] * 3, 300, hardness=hard_for_r3), set()),
    "3 alike, one pair gets harder works": (team([CAREFUL] * 3, 300, hardness=hard_for_r1_and_r3), set()),
    "3 alike, one only breaks ties": (tie_breaker, set()),
}
MORE_TEAMS = {
    "1 careless of 3, 100 works, two to a work": (team(ONE_OF_THREE, 100), {"r3"}),
    "1 careless of 3, 50 works, two to a work": (team(ONE_OF_THREE, 50), {"r3"}),
    "1 of 3 agrees 80%, 200 works": (team([CAREFUL, CAREFUL, 0.19], 200), {"r3"}),
    "1 of 3 agrees 93%, 1,000 works": (team([CAREFUL, CAREFUL, 0.055], 1000), set()),
    "20 alike, 1,000 works": (team([0.15] * 20, 1000), set()),
}


def rates(simulate, careless, runs):
    """The share of runs that find every careless reviewer, and the share that point out another."""
    found = [simulate(Random(seed)) for seed in range(runs)]
    return sum(careless <= each for each in found) / runs, sum(bool(each - careless) for each in found) / runs


if __name__ == "__main__":
    for name, (simulate, careless) in (TEAMS | MORE_TEAMS).items():
        power, false_alarms = rates(simulate, careless, 1000)
        print(f"{name:45} false alarms {false_alarms:5.1%}" + f"  found {power:6.1%}" * bool(careless))
