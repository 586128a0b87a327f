"""Writes the list of a release's public surface: `python -m tests.releases.make_surface COMMIT`."""

import argparse
import asyncio
import tomllib

from tests.releases.installing import site_of
from tests.releases.surface import SURFACES, surface_of


async def main(commit):
    async with site_of(commit) as site:
        version = tomllib.loads((site.source / "pyproject.toml").read_text("utf-8"))["project"]["version"]
        facts = await surface_of(site)
    # That a field has a type already says that it exists.
    facts -= {fact.rpartition(" as ")[0] for fact in facts}
    heading = f"# The public surface of {version}, from `python -m tests.releases.make_surface {commit}`."
    (SURFACES / f"{version}.txt").write_text("\n".join([heading, *sorted(facts), ""]), "utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit", help="The release's commit or tag.")
    asyncio.run(main(parser.parse_args().commit))
