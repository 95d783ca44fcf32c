// Shortcuts. Each follows a link that the page shows, so Tab and Enter can do the same.

/** @type {Record<string, string>} */
const LINKS = { j: "a[rel=next]", k: "a[rel=prev]", Escape: "a[rel=up]" };
/** @type {Record<string, number>} */
const ARROWS = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 };

/** @type {(event: KeyboardEvent) => void} */
export function onKey(event) {
  const { key, target, ctrlKey, metaKey, altKey } = event;
  if (
    target instanceof HTMLTextAreaElement ||
    target instanceof HTMLInputElement ||
    target instanceof HTMLSelectElement
  ) {
    if (key === "Enter" && (ctrlKey || metaKey)) target.form?.requestSubmit();
    if (key === "Escape") target.blur();
    return;
  }
  if (ctrlKey || metaKey || altKey) return;
  const chart = target instanceof Element ? target.closest(".chart") : null;
  const step = ARROWS[key];
  if (chart && step) {
    // A chart is one stop for Tab, however many packets it has.
    const links = [...chart.querySelectorAll("a")];
    links[links.indexOf(/** @type {HTMLAnchorElement} */ (target)) + step]?.focus();
  } else if (key === "/" && find("input[type=search]")) {
    find("input[type=search]")?.focus();
  } else {
    const link = find(/^[1-9]$/.test(key) ? `.bar nav a:nth-child(${key})` : LINKS[key]);
    if (!link) return;
    link.click();
  }
  event.preventDefault();
}

/** @type {(selector: string | undefined) => HTMLElement | null} */
function find(selector) {
  return selector ? document.querySelector(selector) : null;
}
