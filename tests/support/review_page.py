"""Driving the review page in a browser, and its routes as the OpenAPI document has them."""

import json

from jsonschema import Draft202012Validator
from playwright.async_api import expect

from tests.support.monitoring import OPENAPI
from tests.support.reviewing import call
from tests.support.waiting import until

# Each key and click seems to come `pause` ms after the last, so that no test depends on the machine's speed.
PACE = """
    window.pause = 1000;
    let time = 0;
    const stamp = (event) => Object.defineProperty(event, "timeStamp", { value: (time += pause) });
    for (const type of ["keydown", "click"]) addEventListener(type, stamp, true);
"""


async def visit(page, server, token, task=None):
    if page.url != "about:blank":
        await page.goto("about:blank")
    await page.goto(f"http://127.0.0.1:{server.port}/review#{token}")
    if task:
        await page.get_by_role("link", name=task).click()


async def shown(page, other_than=None):
    """The id of the work on the screen."""
    return await page.locator(f"#work:not([data-id='{other_than}'])").get_attribute("data-id")


async def answer(page, *keys):
    """Answers the next work, and returns its id."""
    work_id = await shown(page)
    for key in keys:
        await page.keyboard.press(key)
    await expect(page.locator(f"#work[data-id={work_id}]")).to_have_count(0)
    return work_id


async def all_saved(page):
    await expect(page.locator("#state")).to_have_text("All saved")


async def sent(site):
    return [json.loads(each.value) for each in await site.read_topic(f"{site.prefix}.verdicts")]


async def expect_work(page, work_id):
    await expect(page.locator("#work")).to_have_attribute("data-id", work_id)


async def documented(server, path, token, body=None):
    status, reply = await call(server, path, token, body)
    [operation] = OPENAPI["paths"][path.partition("?")[0]].values()
    schema = operation["responses"][str(status)]["content"]["application/json"]["schema"]
    Draft202012Validator(schema | {"components": OPENAPI["components"]}).validate(reply)
    return status, reply


async def dealt(server, token, task):
    async def has_works():
        status, reply = await documented(server, "/api/review/next", token, {"task": task})
        return reply if status == 200 else None

    return await until(has_works, "the catalog")


async def save(server, token, work_id, **members):
    status, reply = await documented(server, "/api/verdicts", token, {"id": work_id} | members)
    assert status == 200, reply
    return reply
