// The address is the URL's fragment. It holds the view and its state: `#works?route=review&page=2`, `#works/W123`.

/** What a view remembers apart from its address, such as the point under the pointer. It goes with the view. */
export let viewState = {};

/** The present address, as `{name, item, query}`. */
export function here() {
  const [, name, item = "", query = ""] = location.hash.match(/^#?([^/?]*)(?:\/([^?]*))?(?:\?(.*))?$/s);
  return { name, item: decoded(item), query: new URLSearchParams(query) };
}

/** A copy of `query` with some parameters replaced. A list repeats its parameter, and null removes it. */
export function changed(query, changes) {
  const result = new URLSearchParams(query);
  for (const [name, values] of Object.entries(changes)) {
    result.delete(name);
    for (const value of [values ?? []].flat()) result.append(name, value);
  }
  return result;
}

/** The parameters in the path of a request. */
export function queryOf(path) {
  return new URLSearchParams(path.split("?")[1]);
}

export function addressOf(name, query) {
  return query.size ? `#${name}?${query}` : `#${name}`;
}

/** The address of the list of works that pass these filters. */
export function listAddress(filters = {}) {
  return addressOf("works", changed("", filters));
}

export function workAddress(id) {
  return `#works/${encodeURIComponent(id)}`;
}

export function harvestAddress(name) {
  return `#harvests/${encodeURIComponent(name)}`;
}

/** The address of a harvest's refusals: all of them, or those with a `code`. */
export function refusalsAddress(name, code) {
  return addressOf(`harvests/${encodeURIComponent(name)}/refusals`, changed("", { code }));
}

/** The value of a parameter that must be one of `choices`. The first of them is the default. */
export function choice(query, name, choices) {
  return choices.includes(query.get(name)) ? query.get(name) : choices[0];
}

/** The value of a parameter that counts rows to skip. */
export function offsetIn(query) {
  return /^\d{1,9}$/.test(query.get("offset")) ? Number(query.get("offset")) : 0;
}

/** A draft is an address that is still being typed. It adds no entry to the history. */
export function go(address, { isDraft = false } = {}) {
  if (address === location.hash) return;
  if (isDraft) history.replaceState({ beforeDraft: history.state?.beforeDraft ?? location.hash }, "", address);
  else history.pushState(null, "", address);
  dispatchEvent(new PopStateEvent("popstate"));
}

/** Changes parameters of the present view. Any change but that of `offset` returns to the first page. */
export function change(changes, options) {
  const path = location.hash.slice(1).split("?")[0];
  go(addressOf(path, changed(here().query, { offset: null, ...changes })), options);
}

/** Puts back the address that a draft took the place of, so that Back returns to it from the next one. */
export function dropDraft() {
  history.replaceState("visited", "", history.state?.beforeDraft);
}

/** Calls `listener` after each change of address. On a revisit, the browser restores the scroll position. */
export function onNavigate(listener) {
  let last = here();
  history.replaceState("visited", "");
  // The browser may keep the whole page, and show it again on Back or Forward.
  addEventListener("pagehide", () => (viewState = {}));
  addEventListener("popstate", () => {
    const now = here();
    const isRevisit = history.state !== null;
    const isOtherPage = now.name !== last.name || now.item !== last.item;
    last = now;
    if (isOtherPage) viewState = {};
    if (!isRevisit) history.replaceState("visited", "");
    listener({ isOtherPage, isRevisit });
  });
}

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}
