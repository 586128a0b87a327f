import asyncio
import os

from tests.support.records import work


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


async def test_a_mistake_or_a_dry_run_sends_nothing(site, tmp_path):
    await site.send(work("W7"))
    await site.run_once()
    (broken := tmp_path / "broken.txt").write_text("W7\nW 8\n")

    assert "'W7x' is neither an id" in (await site.command("withdraw", "W7", "W7x", status=1)).err
    assert "(line 2). Nothing was sent" in (await site.command("withdraw", broken, status=1)).err
    assert (await site.command("withdraw", "w7", "-", "--dry-run", stdin=b"W3\n")).out == "W3\nW7\n"
    assert len(await site.read_input()) == 1


async def test_a_large_share_needs_confirming(site, background, tmp_path):
    await site.send(*({"id": f"W{number}"} for number in range(1, 20_021)))
    await site.run_once()

    def listed(count):
        (file := tmp_path / f"{count}.txt").write_text("".join(f"W{n}\n" for n in range(1, count + 1)))
        return file

    def messages():
        return sum(site.admin.offsets(site.input, site.partitions, "latest").values()) - 20_020

    refused = await site.command("withdraw", listed(1002), status=1)
    assert "withdraw 1,002 works, and the routes hold 20,020. If you mean that, add --yes" in refused.err
    await site.command("withdraw", listed(1001))  # Exactly 5%.
    await site.command("withdraw", listed(1002), "--yes")
    assert messages() == 2003

    for answer, status, sent in ((b"\n", 1, 2003), (b"yes\n", 0, 3005)):
        keyboard, terminal = os.openpty()
        command = background("withdraw", listed(1002), *site.flags, stdin=terminal, stderr=terminal)
        os.close(terminal)
        shown = b""
        while b"Go ahead? [y/N]" not in shown:
            shown += await asyncio.to_thread(os.read, keyboard, 1000)
        os.write(keyboard, answer)
        assert (await command.exit_status(), messages()) == (status, sent)
        os.close(keyboard)
