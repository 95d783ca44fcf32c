// A change: the list of its files, and each one's coloured lines. Lines are fetched when they are shown.

import { h } from "./dom.js";
import { count } from "./format.js";
import { empty, moreButton, once, quoted, shownOf } from "./parts.js";
import { ask, redraw } from "./store.js";

/** Files are open at first until they have this many changed lines, or are this many. */
const OPEN = { lines: 1_500, files: 40 };
const SIGNS = { added: "+", removed: "−", kept: "", remark: "" };

/**
 * What may be done with a line: a listener for its number, and what to show below it.
 * @typedef {(file: ChangedFile, line: DiffLine) => { onclick: Listener, below: Child } | null} Annotator
 */

/** The files that the user has opened or closed, and how many pages of each are shown. @type {Map<string, number>} */
const pagesOf = new Map();

/** @type {(changes: Changes, annotate?: Annotator) => Child} */
export function diffView({ caption, message, files, counts }, annotate) {
  if (files.length === 0) return empty(caption);
  const shown = files.slice(0, shownOf("files", 300));
  const room = { ...OPEN };
  const diffs = shown.map((file) => {
    const size = file.counts ? file.counts[0] + file.counts[1] : Infinity;
    const fits = room.files > 0 && size <= room.lines;
    if (fits) [room.files, room.lines] = [room.files - 1, room.lines - size];
    return fileView(
      file,
      pagesOf.get(keyOf(file)) ?? Number(fits || (files.length === 1 && !!file.counts)),
      annotate,
    );
  });
  const more =
    files.length > shown.length &&
    moreButton("files", `Show more of the other ${files.length - shown.length}`);
  return [
    h(
      "p.caption",
      {},
      h("span", {}, caption),
      h("span.faint", {}, count(files.length, "file")),
      tally(counts),
    ),
    message && quoted(message.trimEnd()),
    files.length > 1 && h("ul.files", { "aria-label": "Files" }, shown.map(entry)),
    diffs,
    more,
  ];
}

/** @type {(file: ChangedFile) => string} */
function keyOf(file) {
  return `${file.old} ${file.new} ${file.path}`;
}

/** @type {(file: ChangedFile, pages: number) => void} */
function show(file, pages) {
  pagesOf.set(keyOf(file), pages);
  redraw();
}

/** @type {(counts: ChangedFile["counts"]) => Child} */
function tally(counts) {
  if (!counts) return h("span.faint", {}, "binary");
  return [h("span.toned.good", {}, `+${counts[0]}`), h("span.toned.bad", {}, `−${counts[1]}`)];
}

/** @type {(file: ChangedFile, place: number) => Tag} */
function entry(file, place) {
  const onclick = () => {
    show(file, pagesOf.get(keyOf(file)) || 1);
    const heading = document.querySelectorAll(".diff > button")[place];
    if (heading instanceof HTMLElement) heading.focus({ preventScroll: true });
    heading?.scrollIntoView();
  };
  return h(
    "li",
    { key: file.path },
    h("button.id", { type: "button", onclick }, file.path),
    tally(file.counts),
  );
}

/** @type {(file: ChangedFile, pages: number, annotate?: Annotator) => Tag} */
function fileView(file, pages, annotate) {
  const { path, old, counts, facts } = file;
  const heading = h(
    "button",
    { type: "button", "aria-expanded": String(pages > 0), onclick: () => show(file, pages > 0 ? 0 : 1) },
    h("span.id", {}, path),
    tally(counts),
    h("span.faint", {}, facts.join(", ")),
  );
  // Blobs never change, so their lines are fetched once.
  const content = Array.from({ length: old === file.new ? 0 : pages }, (_, page) =>
    once(ask("lines", { path, old, new: file.new, page }, ""), (found) => {
      if (!found) return empty("It is binary, or larger than 8 MB.");
      const next = { type: "button", onclick: () => show(file, pages + 1) };
      return [
        found.lines.map((line) => row(line, annotate?.(file, line))),
        found.has_more && page === pages - 1 && h("button.more", next, "Show more lines"),
      ];
    }),
  );
  return h("div.diff", { key: path }, heading, h("div", {}, content));
}

/** @type {(line: DiffLine, notes?: ReturnType<Annotator>) => Child} */
function row({ kind, old, new: now, pieces }, notes) {
  const numbers = { "data-old": old, "data-new": now };
  const label = `Comment on line ${now ?? old}`;
  const gutter = notes
    ? h("button.gutter", {
        ...numbers,
        type: "button",
        "aria-label": label,
        title: label,
        onclick: notes.onclick,
      })
    : h("span.gutter", numbers);
  const code = pieces.map(([text, highlight]) => (highlight ? h("span", { class: highlight }, text) : text));
  return [
    h("p.line", { class: kind, "data-sign": SIGNS[kind] }, gutter, h("span.code", {}, code)),
    notes?.below,
  ];
}
