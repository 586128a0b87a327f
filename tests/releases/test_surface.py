"""Today's code offers everything that any release offered. It may offer more."""

from tests.releases.surface import SURFACES, surface_of


async def test_nothing_that_was_released_is_gone(new_site):
    released = {
        fact: file.stem
        for file in SURFACES.glob("*.txt")
        for fact in file.read_text("utf-8").splitlines()
        if not fact.startswith("#")
    }
    assert released
    offered = await surface_of(new_site())
    gone = [f"{fact} (in {version})" for fact, version in released.items() if fact not in offered]
    assert not gone, "\n".join(["No longer offered:", *gone])
