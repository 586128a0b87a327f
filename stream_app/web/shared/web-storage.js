// The browser's storage, without its errors. Where it is blocked or full, nothing is stored and reads give null.
//
// An `area` is "localStorage" or "sessionStorage".

export function readItem(area, key, parse = (text) => text) {
  return orNull(() => parse(window[area].getItem(key)));
}

/** Null removes the key. */
export function writeItem(area, key, text) {
  orNull(() => (text === null ? window[area].removeItem(key) : window[area].setItem(key, text)));
}

export function itemKeys(area) {
  return orNull(() => Object.keys(window[area])) ?? [];
}

function orNull(use) {
  try {
    return use();
  } catch {
    return null;
  }
}
