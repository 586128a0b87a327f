import asyncio
import os

import pytest

from tests.support.records import work
from tests.support.shared_site import shared_site

WORKS = 20_020
DOIS = {1: "10.1/a", 2: "https://doi.org/10.1/B", 3: "10.1/shared", 4: "10.1/shared"}


@pytest.fixture(scope="module")
def large(broker, tmp_path_factory):
    """No worker runs after it is filled, so the routes keep all its works."""

    async def fill(site):
        await site.send(*({"id": f"W{number}", "doi": DOIS.get(number)} for number in range(1, WORKS + 1)))
        await site.run_once()

    with shared_site(broker, tmp_path_factory, fill) as site:
        yield site


@pytest.fixture
def sent(large):
    """Counts the messages that have reached the input since the test began."""

    def messages():
        return sum(large.admin.offsets(large.input, large.partitions, "latest").values())

    before = messages()
    return lambda: messages() - before


def listed(folder, count):
    file = folder / "ids.txt"
    file.write_text("".join(f"W{number}\n" for number in range(1, count + 1)))
    return file


async def test_ids_come_from_arguments_files_and_standard_input(site, tmp_path):
    works = [work(f"W{number}") for number in range(1, 8)]
    await site.send(*works)
    await site.run_once()
    (sheet := tmp_path / "sheet.csv").write_bytes("title;key\r\nÉté;W3\r\n".encode("cp1252"))

    sent = await site.command("withdraw", "w1", "https://openalex.org/W2", "W1", sheet, "-", stdin=b"W4\n")
    assert "Sent 4 withdrawals" in sent.err
    await site.command("withdraw", stdin=b"\xef\xbb\xbfW5\r\n\r\nW99\r\n")
    assert "5 withdrawn" in (await site.run_once()).out
    await site.assert_holds(works[5:])


async def test_a_mistaken_id_sends_nothing(large, sent):
    assert "'W7x' is neither an id" in (await large.command("withdraw", "W7", "W7x", status=1)).err
    assert sent() == 0


async def test_a_line_without_an_id_sends_nothing(large, sent, tmp_path):
    broken = tmp_path / "broken.txt"
    broken.write_text("W7\nW 8\n")
    assert "(line 2). Nothing was sent" in (await large.command("withdraw", broken, status=1)).err
    assert sent() == 0


async def test_a_dry_run_lists_the_ids_and_sends_nothing(large, sent):
    assert (await large.command("withdraw", "w7", "-", "--dry-run", stdin=b"W3\n")).out == "W3\nW7\n"
    assert sent() == 0


async def test_dois_are_looked_up(large, sent):
    planned = await large.command("withdraw", "10.1/A.", "W7,W8", "-", "--dry-run", stdin=b"10.1/b 10.1/none")
    assert planned.out == "W1\nW2\nW7\nW8\n"
    assert "No work has the DOI '10.1/none'." in planned.err
    assert "Nothing was sent" in (await large.command("withdraw", "10.1/none", status=1)).err
    assert sent() == 0


async def test_a_doi_that_works_share_needs_confirming(large, sent):
    refused = await large.command("withdraw", "10.1/shared", status=1)
    assert "each of several works with the DOI '10.1/shared'. If you mean that, add --yes" in refused.err
    await large.command("withdraw", "10.1/shared", "--yes")
    assert sent() == 2


async def test_a_large_share_needs_confirming(large, sent, tmp_path):
    refused = await large.command("withdraw", listed(tmp_path, 1002), status=1)
    assert "withdraw 1,002 works, and the routes hold 20,020. If you mean that, add --yes" in refused.err
    assert sent() == 0


@pytest.mark.parametrize(("count", "flags"), [(1001, []), (1002, ["--yes"])], ids=["exactly 5%", "--yes"])
async def test_nobody_is_asked_about_a_small_share_or_after_yes(large, sent, tmp_path, count, flags):
    await large.command("withdraw", listed(tmp_path, count), *flags)
    assert sent() == count


@pytest.mark.parametrize(("answer", "status", "messages"), [(b"\n", 1, 0), (b"yes\n", 0, 1002)])
async def test_a_person_at_a_terminal_is_asked(large, sent, background, tmp_path, answer, status, messages):
    keyboard, terminal = os.openpty()
    command = background("withdraw", listed(tmp_path, 1002), *large.flags, stdin=terminal, stderr=terminal)
    os.close(terminal)
    shown = b""
    while b"Go ahead? [y/N]" not in shown:
        shown += await asyncio.to_thread(os.read, keyboard, 1000)
    os.write(keyboard, answer)
    assert (await command.exit_status(), sent()) == (status, messages)
    os.close(keyboard)
