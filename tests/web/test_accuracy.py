"""The Accuracy view in real Chromium, against the figures that the server gives."""

import asyncio

import pytest
from playwright.async_api import expect

from stream_app.devkit.synthetic import synthetic_works
from tests.support import commands
from tests.support.browser import MARKUP, expect_total, open_view
from tests.support.routed import csv_rows
from tests.support.verdicts import send_verdicts

pytestmark = pytest.mark.asyncio(loop_scope="module")

WORKS = [work | {"lang": MARKUP if at % 2 else "fr"} for at, work in enumerate(synthetic_works(200, seed=4))]
BAR = """(point) => {
    const { left, width } = getComputedStyle(point, "::before");
    return [left, width].map((pixels) => parseFloat(pixels) / point.clientWidth);
}"""


def percent(share):
    return f"{share:.1%}"


async def test_from_no_sample_to_its_figures(page, site):
    def call(*arguments):
        return asyncio.to_thread(commands.run, *arguments, *site.flags)

    await site.send(*WORKS)
    worker = await site.start_worker().ready()
    await worker.caught_up()
    await page.goto(f"http://127.0.0.1:{worker.port}/")
    await open_view(page, "Accuracy")
    await expect(page.get_by_text("There is no sample yet.")).to_be_visible()

    await call("sample", "draw", "a1", "--size", 80, "--strata", "lang", "--ask", "genre,sts", "--seed", 1)
    await send_verdicts(
        site, *(await call("generate", 70, "--verdicts-for", "a1", "--error-rate", 0.3)).lines()
    )
    await expect(page.locator("#sample-progress .reading")).to_have_text("70 of 80 works finished")
    _, report = await worker.get("/api/samples/a1/accuracy")
    await expect(page.locator("#finding .lead")).to_have_text(report["headline"][0])
    await expect(page.locator("#teachers .mark")).to_have_text(["Synthetic", "Provisional"])

    accepted, codex, gemma = report["rows"][:3]
    line = page.get_by_role("table", name="The teachers against the people").get_by_role("row", name="Genre")
    for cell, row in zip(await line.get_by_role("cell").all(), (codex, gemma), strict=True):
        numbers = [percent(row[name]) for name in ("estimate", "low", "high")]
        await expect(cell).to_contain_text("{} {} to {} 70 works".format(*numbers))
    await expect(page.locator("#accepted b").first).to_have_text(percent(1 - accepted["estimate"]))
    await expect(page.get_by_role("row", name="technology studies: accuracy")).to_contain_text("No vote")
    left, width = await line.locator(".point.codex").evaluate(BAR)
    top = int((await page.locator("#teachers .ticks span").last.inner_text()).removesuffix("%")) / 100
    assert [left * top, (left + width) * top] == pytest.approx([codex["low"], codex["high"]], abs=0.01)
    cells = [row for row in report["rows"] if (row["subject"], row["measure"]) == ("gemma", "confusion")]
    cell = next(row for row in cells if row["label"] != row["answer"])
    title = f"Gemma {cell['label'].title()}, people {cell['answer'].title()}: {percent(cell['estimate'])}"
    await expect(page.get_by_title(title)).to_be_visible()

    await page.get_by_label("Figures for").select_option("lang")
    await page.reload()
    await expect(page.locator("#accepted tbody th", has_text=MARKUP)).to_have_count(2)
    async with page.expect_download() as download:
        await page.get_by_role("link", name="CSV").click()
    text = (await (await download.value).path()).read_text(encoding="utf-8")
    assert text.startswith("\ufeff")
    rows = csv_rows(text[1:])
    assert {row["name"] for row in rows} == {"fr", MARKUP}

    await page.set_viewport_size({"width": 360, "height": 720})
    assert await page.evaluate("document.documentElement.scrollWidth") == 360
    await page.get_by_role("link", name="80 works").click()
    await expect_total(page, 80)
    await page.goto(f"http://127.0.0.1:{worker.port}/#accuracy?sample=a2")
    await expect(page.get_by_text("There is no sample named 'a2'.")).to_be_visible()
