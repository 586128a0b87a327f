"""The reviewers' links, against Kafka."""

import hashlib
from datetime import UTC, datetime

import pytest

from stream_app.errors import Failure
from stream_app.kafka.cluster import connect
from stream_app.kafka.connection import Connection
from stream_app.review.page.reviewers import Reviewer, Reviewers
from stream_app.topology import WORKS, Topology, find


async def test_links_stored_under_two_spellings_are_one_persons_and_are_revoked_together(site):
    tokens = {"r'1": "first", "R’1": "second", "r2": "third"}
    site.admin.create(site.input, site.partitions)
    async with connect(Connection((site.address,))) as cluster:
        deployment = await find(cluster, Topology(site.prefix), WORKS)
        reviewers = Reviewers(deployment.topology)

        async def who_has_access():
            await reviewers.refresh(cluster)
            return [each.key for each in map(reviewers.with_token, tokens.values()) if each]

        for name, token in tokens.items():  # As an earlier release stored them.
            entry = Reviewer(name, False, datetime.now(UTC), hashlib.sha256(token.encode()).hexdigest())
            await reviewers.put(deployment, name.casefold(), entry)
        assert await who_has_access() == ["r'1", "r'1", "r2"]
        with pytest.raises(Failure, match="has a link already"):
            await reviewers.add(deployment, "r´1", adjudicator=False, viewer=False)

        await reviewers.revoke(deployment, "r´1")
        assert await who_has_access() == ["r2"]

        tokens["r´1"] = await reviewers.add(deployment, "r´1", adjudicator=False, viewer=False)
        assert await who_has_access() == ["r2", "r'1"]
