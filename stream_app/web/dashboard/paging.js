// Pages of ten venues or institutions. The server ranks the row of works with no name among the others, but the
// page shows it apart.

import { changed } from "./address.js";
import { get } from "./api.js";

const PAGE = 10;
const TAIL = 100; // The table may grow or shrink a little between two requests.

/**
 * Like `get`. The body has `rows`, `total`, the `nameless` row, `query`, and the offsets that `pager` takes.
 *
 * An `offset` counts the server's rows. So a page starts at a multiple of ten until the nameless row has
 * been passed, and one row later from then on.
 */
export async function getPage(path, cancel) {
  const [table, search] = path.split("?");
  const query = new URLSearchParams(search);
  const offset = Number(query.get("offset"));
  const start = Math.max(offset - PAGE - 1, 0);
  const around = changed(query, { offset: start, limit: 2 * (PAGE + 1) });
  const reply = await get(`${table}?${around}`, cancel);
  if (!reply.body) return reply;
  const { rows: near, total: all } = reply.body;

  let nameless = near.find(isNameless);
  if (!nameless && !query.has("q") && near.length < all) {
    // In the order of names, it comes last.
    const tail = await get(`${table}?sort=name&offset=${Math.max(all - PAGE, 0)}&limit=${TAIL}`, cancel);
    if (!tail.body) return tail;
    nameless = tail.body.rows.find(isNameless);
  }

  const named = near.map((row, index) => ({ row, at: start + index })).filter(({ row }) => !isNameless(row));
  const before = named.filter(({ at }) => at < offset).slice(-PAGE);
  const page = named.filter(({ at }) => at >= offset).slice(0, PAGE);
  const total = all - (nameless ? 1 : 0);
  const first = offset - (nameless && offset % PAGE ? 1 : 0);
  const previous = first > PAGE ? before[0]?.at : offset ? 0 : null;
  const next = first + PAGE < total ? page.at(-1)?.at + 1 : null;
  const rows = page.map(({ row }) => row);
  return { body: { ...reply.body, rows, total, nameless, first, previous, next, query } };
}

function isNameless(row) {
  return row.name === null;
}
