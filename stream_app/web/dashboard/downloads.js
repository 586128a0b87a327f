// Links that download a file. The browser saves it as it arrives, so it can be of any size.

import { changed, viewState } from "./address.js";
import { h, redraw, render } from "./dom.js";
import { isPaused } from "./feeds.js";
import { token } from "./session.js";

const TITLES = { csv: "CSV", ris: "RIS", jsonl: "JSON Lines" };

/** One link for each format, after any `others`. CSV gets a byte order mark, without which Excel garbles accents. */
export function downloads(path, query, formats, ...others) {
  // The server has only the present figures, which may have moved on from those on the screen.
  if (isPaused()) return h("p", { class: "downloads" }, h("span", {}, "Resume to download."));
  const urls = formats.map((format) => `api/${path}?${changed(query, { format, bom: format === "csv" || null })}`);
  const link = (url, index) => {
    const onclick = (event) => {
      event.preventDefault();
      download(url);
    };
    return h("a", { href: url, download: "", onclick: token && onclick }, TITLES[formats[index]]);
  };
  const failure = viewState.failedDownload;
  const error = urls.includes(failure?.url) && h("small", { role: "alert" }, `Not downloaded. ${failure.error}`);
  return h("p", { class: "downloads" }, h("span", {}, "Download"), others, urls.map(link), error);
}

/** A link that saves as an SVG file what `draw` returns. */
export function drawingLink(name, draw) {
  function onclick(event) {
    event.preventDefault();
    const holder = document.createElement("div");
    render(holder, draw());
    const file = new XMLSerializer().serializeToString(holder.firstChild);
    element("a", { href: `data:image/svg+xml,${encodeURIComponent(file)}`, download: `${name}.svg` }).click();
  }
  return h("a", { href: location.hash, onclick }, "SVG");
}

/** A link cannot send a header, and a token must stay out of URLs. So a hidden frame posts it in a form. */
function download(url) {
  const frame = element("iframe", { name: `download-${performance.now()}`, hidden: true });
  const form = element("form", { method: "post", action: url, target: frame.name, hidden: true });
  form.append(element("input", { type: "hidden", name: "access_token", value: token }));
  document.body.append(frame, form);

  // A file is saved without being loaded, so only an error's body ever arrives in the frame.
  frame.onload = () => {
    if (frame.contentDocument?.URL === "about:blank") return;
    viewState.failedDownload = { url, error: errorIn(frame.contentDocument) };
    frame.remove();
    redraw();
  };
  form.submit();
  form.remove();
  viewState.failedDownload = null;
  redraw();
}

function errorIn(reply) {
  try {
    return JSON.parse(reply.querySelector("pre").textContent).error;
  } catch {
    return "The server does not answer.";
  }
}

function element(tag, properties) {
  return Object.assign(document.createElement(tag), properties);
}
