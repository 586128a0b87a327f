// The viewer's token, and whether the server has refused it.

import { redraw } from "./dom.js";
import { readItem, writeItem } from "./web-storage.js";

// No view has a name this long. A link from a mail may have gained a full stop, or lost its end.
const TOKEN = /^#([\w-]{20,})/;
const KEY = `metacan${location.pathname}#viewer`; // A proxy can serve several deployments on one host.

const linked = location.hash.match(TOKEN)?.[1];
if (linked) history.replaceState(null, "", "#overview"); // So that no screenshot or shared address shows it.

// Each tab keeps the link that it was opened with. A new tab takes the last one that worked.
export const token = linked ?? readItem("sessionStorage", KEY) ?? readItem("localStorage", KEY);
writeItem("sessionStorage", KEY, token);

/** `refusal` is the HTTP status with which the server refused the token. It lasts until the page is loaded again. */
export const session = { refusal: null };

let isStored = !linked;

// A link that is pasted into an open page only changes the fragment.
addEventListener("popstate", (event) => {
  if (!TOKEN.test(location.hash)) return;
  event.stopImmediatePropagation();
  location.reload();
});

// Signing out in one tab does so in the others.
addEventListener("storage", ({ key, oldValue, newValue }) => {
  if (key === KEY && oldValue === token && newValue === null) signOut();
});

/** Stores the token for other tabs, now that the server has accepted it. */
export function noteAccepted() {
  if (!isStored) writeItem("localStorage", KEY, token);
  isStored = true;
}

export function noteRefused(status) {
  session.refusal = status;
  redraw();
}

export function signOut() {
  isStored = true; // A reply that is on its way must not store the token again.
  writeItem("sessionStorage", KEY, null);
  writeItem("localStorage", KEY, null);
  location.reload();
}
