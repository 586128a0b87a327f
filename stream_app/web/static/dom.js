// Describes elements, and updates the page to match. Strings only ever become text.

const SVG = "http://www.w3.org/2000/svg";
const applied = new WeakMap();

/** An attribute named `--x` is a CSS variable, and one named `onx` is a handler. */
export function h(tag, attributes, ...children) {
  return { tag, attributes, children };
}

/** Changes only what differs, so focus, selection and scrolling outlast a refresh. */
export function render(parent, ...children) {
  const wanted = children.flat(Infinity).filter(Boolean);
  wanted.forEach((child, index) => {
    const old = parent.childNodes[index];
    const node = old?.nodeName.toLowerCase() === (child.tag ?? "#text") ? old : create(child, parent);
    if (!old) parent.append(node);
    else if (node !== old) old.replaceWith(node);

    if (child.tag) {
      setAttributes(node, child.attributes);
      render(node, child.children);
    } else if (node.data !== child) node.data = child;
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

/** What a panel shows in place of figures. */
export function placeholder(text) {
  return h("p", { class: "placeholder" }, text);
}

/** One entry of a description list. */
export function fact(name, value) {
  return h("div", {}, h("dt", {}, name), h("dd", {}, value));
}

function create({ tag }, parent) {
  if (!tag) return document.createTextNode("");
  return document.createElementNS(tag === "svg" ? SVG : parent.namespaceURI, tag);
}

function setAttributes(element, attributes) {
  const before = applied.get(element) ?? {};
  for (const name of Object.keys({ ...before, ...attributes })) {
    const value = attributes[name] ?? null;
    if (value === (before[name] ?? null)) continue;
    if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (name.startsWith("on")) element[name] = value;
    else if (value === null) element.removeAttribute(name);
    else element.setAttribute(name, value);
  }
  applied.set(element, attributes);
}
