// The viewer's token, and whether the server has refused it.

import { redraw } from "./dom.js";

// No view has a name this long. A link from a mail may have gained a full stop, or lost its end.
const TOKEN = /^#([\w-]{20,})/;
const KEY = `metacan${location.pathname}#viewer`; // A proxy can serve several deployments on one host.

const linked = location.hash.match(TOKEN)?.[1];
if (linked) history.replaceState(null, "", "#overview"); // So that no screenshot or shared address shows it.

// Each tab keeps the link that it was opened with. A new tab takes the last one that worked.
export const token = linked ?? stored("sessionStorage") ?? stored("localStorage");
store("sessionStorage", token);

/** `refusal` is the status with which the server turned us away. It lasts until the page is loaded again. */
export const session = { refusal: null };

let isKept = !linked;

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

export function admitted() {
  if (!isKept) store("localStorage", token);
  isKept = true;
}

export function refused(status) {
  session.refusal = status;
  redraw();
}

export function signOut() {
  isKept = true; // A reply that is on its way must not store the token again.
  store("sessionStorage", null);
  store("localStorage", null);
  location.reload();
}

function stored(area) {
  try {
    return window[area].getItem(KEY);
  } catch {
    return null;
  }
}

function store(area, value) {
  try {
    if (value === null) window[area].removeItem(KEY);
    else window[area].setItem(KEY, value);
  } catch {
    // Where storage is blocked, the link lasts until the page is loaded again.
  }
}
