"""The `guide` commands, which print and change the coding guide, and the guide for other commands."""

from collections.abc import Sequence

from stream_app.cli.command import usage_errors
from stream_app.cli.terminal import say
from stream_app.errors import Denied
from stream_app.guide.model import Guide, default_guide
from stream_app.guide.topic import read_guide
from stream_app.topology import Deployment


async def guide_or_default(deployment: Deployment) -> Guide:
    """Read the guide. Without the right to, warn and return the default."""
    try:
        return await read_guide(deployment)
    except Denied as denial:
        say(f"The default guide is used, since the deployment's cannot be read. {denial}", "yellow")
        return default_guide()


def asked(guide: Guide, texts: Sequence[str]) -> list[str]:
    """Read the values of `--ask`, or raise a usage error."""
    with usage_errors("--ask: "):
        return guide.named(texts)
