// A small virtual DOM: `h` describes an element, and `render` updates the page to match. Strings are never markup.

const SVG = "http://www.w3.org/2000/svg";
const applied = new WeakMap();
let draw;
let isDrawing = false;

/**
 * An attribute named `--x` is a CSS variable, and one named `onx` is a handler. An element with a `key` is
 * reused only for that key, so a link that has the focus never turns into another.
 */
export function h(tag, attributes, ...children) {
  return { tag, attributes, children };
}

/** Changes only what differs, so focus, selection and scrolling survive a redraw. */
export function render(parent, ...children) {
  // An absent child keeps its place as empty text, or its coming and going would shift its siblings.
  const wanted = children.flat(Infinity).map((child) => child || "");
  wanted.forEach((child, index) => {
    const node = nodeFor(child, parent, parent.childNodes[index] ?? null);
    if (child.tag) {
      render(node, child.children);
      setAttributes(node, child.attributes);
    } else if (node.data !== child) node.data = child;
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

export function onRedraw(listener) {
  draw = listener;
}

/** Draws the page again. Call it after changing anything that a view reads. */
export function redraw() {
  if (isDrawing) return queueMicrotask(redraw); // Removing the focused element calls its handlers at once.
  isDrawing = true;
  try {
    draw();
  } finally {
    isDrawing = false;
  }
}

/** Finds or makes the node for `child`, and leaves it in the place of `old`. */
function nodeFor(child, parent, old) {
  const key = child.attributes?.key;
  const fits = (node) =>
    node.nodeName.toLowerCase() === (child.tag ?? "#text") && applied.get(node)?.key === key;
  if (key === undefined) {
    if (old && fits(old)) return old;
    const node = create(child, parent);
    if (old) old.replaceWith(node);
    else parent.append(node);
    return node;
  }

  const skipped = [];
  for (let node = old; node; node = node.nextSibling) {
    if (fits(node)) {
      // To move or remove a node drops its focus, so the side that has the focus stays where it is.
      if (skipped.some((each) => each.contains(document.activeElement))) old.before(node);
      else for (const each of skipped) each.remove();
      return node;
    }
    skipped.push(node);
  }
  return parent.insertBefore(create(child, parent), old);
}

function create({ tag }, parent) {
  if (!tag) return document.createTextNode("");
  return document.createElementNS(tag === "svg" ? SVG : parent.namespaceURI, tag);
}

function setAttributes(element, attributes) {
  const before = applied.get(element) ?? {};
  for (const name of Object.keys({ ...before, ...attributes })) {
    const value = attributes[name] ?? null;
    if (name === "checked") element.checked = value;
    else if (name === "key" || value === (before[name] ?? null)) continue;
    else if (name === "value" && element.matches("input, select")) setValue(element, value ?? "");
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (name.startsWith("on")) element[name] = value;
    else if (value === null) element.removeAttribute(name);
    else element.setAttribute(name, value);
  }
  applied.set(element, attributes);
}

/** Leaves alone the space that someone has just typed after a word. */
function setValue(element, value) {
  if (element.value.trim() !== value) element.value = value;
}
