// The pieces that every page is made of.

import { h } from "./dom.js";
import { to } from "./route.js";
import { link, press, redraw } from "./store.js";

/** Each state's colour, and a mark so that colour is never the only cue. */
const LOOKS = /** @type {Record<string, [tone: string, mark: string]>} */ ({
  queued: ["idle", "○"],
  implementing: ["busy", "●"],
  pending_review: ["check", "◐"],
  integrating: ["check", "◑"],
  awaiting_input: ["ask", "?"],
  done: ["good", "✓"],
  failed: ["bad", "✕"],
  running: ["busy", "●"],
  waiting: ["ask", "?"],
  stopped: ["ask", "■"],
  working: ["busy", "●"],
  checking: ["check", "◐"],
  passed: ["good", "✓"],
  rejected: ["bad", "✕"],
  asked: ["ask", "?"],
  flaky: ["ask", "~"],
  already_failing: ["ask", "!"],
  incomplete: ["ask", "◐"],
  pending: ["ask", "?"],
  missed: ["ask", "!"],
  established: ["good", "✓"],
  CRITICAL: ["bad", "!"],
  MODERATE: ["ask", "!"],
});

/** @type {Map<string, number>} */
const pagesShown = new Map();

/** @type {(state: string) => { tone: string, mark: string }} */
export function look(state) {
  const [tone, mark] = LOOKS[state] ?? ["idle", "–"];
  return { tone, mark };
}

/** @type {(state: string, words?: string) => Tag} */
export function badge(state, words = state.replaceAll("_", " ")) {
  const { tone, mark } = look(state);
  return h("span.badge", { class: tone }, h("span", { "aria-hidden": "true" }, mark), h("span", {}, words));
}

/** @type {(title: string, aside: Child, ...content: Child[]) => Tag} */
export function section(title, aside, ...content) {
  return h(
    "section",
    { key: title, "aria-label": title },
    h("header", {}, h("h2", {}, title), aside),
    content,
  );
}

/** @type {(...words: Child[]) => Tag} */
export function empty(...words) {
  return h("p.empty", {}, words);
}

/** A page's heading, which gets the focus on opening. @type {(...words: Child[]) => Tag} */
export function title(...words) {
  return h("h1", { tabindex: -1 }, words);
}

/** @type {(text: string) => Tag} */
export function quoted(text) {
  return h("pre", { tabindex: 0 }, text);
}

/**
 * Renders one of dualloop's own messages, which put commands and paths in backticks.
 * @type {(sentence: string) => Child[]}
 */
export function worded(sentence) {
  return sentence.split(/`([^`\n]+)`/).map((part, index) => (index % 2 ? h("code", {}, part) : part));
}

/** @type {(fact: Fact) => Tag} */
export function fact({ text, is_caveat }) {
  return h("p.text.fact", { class: is_caveat ? "ask" : "idle" }, worded(text));
}

/** @type {(id: string) => Tag} */
export function packetLink(id) {
  return h("a.id", { href: to("packet", { id }) }, id);
}

/** @type {(words: string, name: string, button: Button, style?: string) => Tag} */
export function commandButton(words, name, button, style = "") {
  // Ignore the second click of a double click: another card may have moved under the pointer.
  /** @type {Listener} */
  const onclick = (event) => event instanceof UIEvent && event.detail < 2 && press(name, button);
  const props = { type: "button", class: style, onclick };
  return h("button", { ...props, "aria-disabled": link.pressed.has(name) }, words);
}

/** @type {<T>(asked: { value?: T, error?: string }, show: (value: T) => Child) => Child} */
export function once({ value, error }, show) {
  if (error && link.state === "live") return h("p.empty.problem", { role: "alert" }, worded(error));
  return value === undefined ? h("p.empty.loading", {}, "Loading…") : show(value);
}

/** How many items of that list are shown. @type {(list: string, page: number) => number} */
export function shownOf(list, page) {
  return page * (pagesShown.get(list) ?? 1);
}

/** @type {(list: string, words: string) => Tag} */
export function moreButton(list, words) {
  const onclick = () => {
    pagesShown.set(list, 3 * shownOf(list, 1));
    redraw();
  };
  return h("button.more", { type: "button", key: "more", onclick }, words);
}

/**
 * A column's class is `figure` for numbers, `when` for dates, `wide` for the one that fills
 * the width, and `extra` for one that is hidden on a narrow screen.
 * @template Row
 * @param {string} name
 * @param {Row[]} rows
 * @param {(row: Row) => string} key
 * @param {[heading: string, cell: (row: Row) => Child, style?: string][]} columns
 */
export function table(name, rows, key, columns) {
  const shown = rows.slice(0, shownOf(name, 100));
  const heading = columns.map(([words, , style]) => h("th", { scope: "col", class: style }, words));
  const body = shown.map((row) =>
    h(
      "tr",
      { key: key(row) },
      columns.map(([, cell, style]) => h("td", { class: style }, cell(row))),
    ),
  );
  return h(
    "div.card.table",
    { key: name },
    h("table", { "aria-label": name }, h("thead", {}, h("tr", {}, heading)), h("tbody", {}, body)),
    rows.length > shown.length && moreButton(name, `Show more of the other ${rows.length - shown.length}`),
  );
}
