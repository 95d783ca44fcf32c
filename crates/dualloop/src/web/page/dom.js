// A small virtual DOM: views describe elements, and this updates the document to match. Elements
// are reused, so focus, typing and scrolling survive an update. A string only becomes a text node.

const SVG = "http://www.w3.org/2000/svg";

/** Characters that would hide or reorder the text around them. */
const HIDING = /[^\P{Cc}\n\t]|[\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069]/gu;

/** @type {WeakMap<Node, Tag | string>} */
const shown = new WeakMap();

/**
 * @param {string} selector A name and its classes, as in `p.faint`.
 * @param {Props} props Attributes, listeners such as `onclick`, and a `key` that tells siblings apart.
 * @param {...Child} children
 * @returns {Tag}
 */
export function h(selector, props = {}, ...children) {
  const [name = "div", ...classes] = selector.split(".");
  if (props.class) classes.push(String(props.class));
  return { name, props: { ...props, class: classes.join(" ") || null }, children: flatten(children, []) };
}

/** @type {(children: Child[], flat: (Tag | string)[]) => (Tag | string)[]} */
function flatten(children, flat) {
  for (const child of children) {
    if (Array.isArray(child)) flatten(child, flat);
    else if (typeof child === "number") flat.push(String(child));
    else if (child) flat.push(child);
  }
  return flat;
}

/** @type {(parent: Element, children: Child[]) => void} */
export function render(parent, children) {
  reconcile(parent, flatten(children, []));
}

/** @type {(parent: Element, wanted: (Tag | string)[]) => void} */
function reconcile(parent, wanted) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (let node = parent.lastChild; node; node = node.previousSibling) {
    const kind = kindOf(shown.get(node));
    if (spare.has(kind)) spare.get(kind)?.push(node);
    else spare.set(kind, [node]);
  }
  const placed = wanted.map((child) => ({
    child,
    node: spare.get(kindOf(child))?.pop() ?? create(parent, child),
  }));
  // Remove these first, so that the remaining nodes are not moved, which would drop their focus.
  for (const node of [...spare.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const { child, node } of placed) {
    update(node, child);
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** @type {(child: Tag | string | undefined) => string} */
function kindOf(child) {
  if (typeof child !== "object") return typeof child;
  return `${child.name} ${child.props.key ?? ""}`;
}

/** @type {(parent: Element, child: Tag | string) => ChildNode} */
function create(parent, child) {
  if (typeof child === "string") return document.createTextNode("");
  const isDrawn = child.name === "svg" || parent.namespaceURI === SVG;
  return isDrawn ? document.createElementNS(SVG, child.name) : document.createElement(child.name);
}

/** @type {(node: ChildNode, wanted: Tag | string) => void} */
function update(node, wanted) {
  const before = shown.get(node);
  if (before === wanted) return;
  shown.set(node, wanted);
  if (typeof wanted === "string") {
    node.textContent = wanted.replaceAll("\r\n", "\n").replace(HIDING, codePoint);
  } else if (node instanceof HTMLElement || node instanceof SVGElement) {
    const old = typeof before === "object" ? before.props : {};
    for (const name in { ...old, ...wanted.props }) {
      if (name !== "key" && old[name] !== wanted.props[name]) set(node, name, wanted.props[name]);
    }
    reconcile(node, wanted.children);
  }
}

/** @type {(element: HTMLElement | SVGElement, name: string, value: Props[string]) => void} */
function set(element, name, value) {
  if (name.startsWith("on")) element.addEventListener(name.slice(2), relay);
  else if (name.startsWith("--")) element.style.setProperty(name, String(value ?? ""));
  else if (value === false || value === null || value === undefined) element.removeAttribute(name);
  else element.setAttribute(name, String(value));
}

/**
 * Forwards an event to the element's current handler, so that listeners are registered only once.
 * @type {Listener}
 */
function relay(event) {
  const tag = event.currentTarget instanceof Node ? shown.get(event.currentTarget) : undefined;
  const listener = typeof tag === "object" ? tag.props[`on${event.type}`] : undefined;
  if (typeof listener === "function") listener(event);
}

/** @type {(character: string) => string} */
function codePoint(character) {
  return `⟨U+${character.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}⟩`;
}
