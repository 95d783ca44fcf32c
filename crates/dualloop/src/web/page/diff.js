// A git patch, coloured, with each file's line numbers.

import { h } from "./dom.js";
import { empty, moreButton, shownOf, worded } from "./parts.js";

/** @type {Record<string, string>} */
const KINDS = { 100644: "file", 100755: "executable", 120000: "symbolic link", 160000: "submodule" };
/** @type {Record<string, string>} */
const CHANGES = { "new file": "new", "deleted file": "deleted", old: "was:", new: "is:" };

/** @typedef {{ kind: string, old?: number, new?: number, text: string }} Line */
/** @typedef {{ name: string, facts: string[], lines: Line[] }} File */

/** @type {(diff: { patch: string, is_cut: boolean }) => Child} */
export function diffView({ patch, is_cut }) {
  const files = parse(patch);
  if (files.length === 0) return empty("It changed nothing.");
  let room = shownOf("diff", 1500);
  const shown = files.map(({ name, facts, lines }) => {
    if (room <= 0) return null;
    // A carriage return is shown only where it distinguishes one line from another.
    const isAllCrLf = lines.every(({ kind, text }) => kind === "hunk" || text.endsWith("\r"));
    const rows = lines
      .slice(0, room)
      .map((line) => row(isAllCrLf ? { ...line, text: line.text.replace(/\r$/, "") } : line));
    room -= lines.length + 1;
    /** @type {(kind: string) => number} */
    const tally = (kind) => lines.filter((line) => line.kind === kind).length;
    const summary = [
      h("span.id", {}, name),
      h("span.toned.good", {}, `+${tally("added")}`),
      h("span.toned.bad", {}, `−${tally("removed")}`),
      h("span.faint", {}, facts.join(", ")),
    ];
    return h(
      "details.diff",
      { key: name, open: true },
      h("summary", {}, summary),
      h("div", { tabindex: 0 }, rows),
    );
  });
  const whole = "Only its first megabyte is here. `dualloop show ID --diff` prints the latest attempt whole.";
  return [is_cut && h("p.faint", {}, worded(whole)), shown, room < 0 && moreButton("diff", "Show more")];
}

/** @type {(line: Line) => Tag} */
function row(line) {
  return h("p", { class: line.kind, "data-old": line.old, "data-new": line.new }, h("span", {}, line.text));
}

/** @type {(header: string) => string} */
function inWords(header) {
  const [, change = "", mode = ""] = /^(new file|deleted file|old|new) mode (\d+)$/.exec(header) ?? [];
  const kind = KINDS[mode];
  return kind ? `${CHANGES[change]} ${kind}` : header;
}

/**
 * Splits a patch into files. No content line can look like a header, since git prefixes each.
 * @type {(patch: string) => File[]}
 */
function parse(patch) {
  /** @type {File[]} */
  const files = [];
  let [before, after] = [0, 0];
  for (const text of patch.split("\n")) {
    const [file, hunk] = [files.at(-1), /^@@ -(\d+)\S* \+(\d+)/.exec(text)];
    if (text.startsWith("diff --git ")) {
      files.push({
        name: /^diff --git "?a\/(.*?)"? "?b\/\1"?$/.exec(text)?.[1] ?? text,
        facts: [],
        lines: [],
      });
    } else if (!file || text === "") {
      // The end of the patch.
    } else if (hunk) {
      [before, after] = [Number(hunk[1]), Number(hunk[2])];
      file.lines.push({ kind: "hunk", text });
    } else if (file.lines.length === 0) {
      if (text.startsWith("rename to ")) file.name = text.slice("rename to ".length);
      else if (text.startsWith("Binary ")) file.facts.push("binary");
      else if (/^(new|deleted|old|rename from) /.test(text)) file.facts.push(inWords(text));
    } else if (text.startsWith("+")) {
      file.lines.push({ kind: "added", new: after++, text });
    } else if (text.startsWith("-")) {
      file.lines.push({ kind: "removed", old: before++, text });
    } else {
      file.lines.push(
        text.startsWith(" ") ? { kind: "kept", old: before++, new: after++, text } : { kind: "hunk", text },
      );
    }
  }
  return files;
}
