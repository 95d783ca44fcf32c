// One attempt or review: its findings, and its log, changes, checks, packet and result.

import { diffView } from "./diff.js";
import { h } from "./dom.js";
import { between, date, joined, slotName, tokens } from "./format.js";
import { badge, empty, fact, once, quoted, section, worded } from "./parts.js";
import { callKey, here, named, to } from "./route.js";
import { ask, askForLog, recordsVersion } from "./store.js";

const PARTS = ["Log", "Changes", "Checks", "Packet", "Result"];

/** @type {(call: Call, of: { id: string, run: string, isRunning: boolean }, tabs: Tag) => Tag} */
export function callSection(call, { id, run, isRunning }, tabs) {
  const { agent, slot, started, ended, usage, account, summary, findings } = call;
  const part = PARTS.find((it) => it.toLowerCase() === here().part) ?? "Log";
  const took = (ended || isRunning) && between(started, ended);
  const links = PARTS.map((words) => {
    const href = to("packet", { id, call: here().call, part: words.toLowerCase() });
    return h("a", { href, "aria-current": words === part }, words);
  });
  return section(
    "Attempts",
    null,
    tabs,
    h(
      "div.card.padded.call",
      {},
      h("p.faint", {}, joined(agent, slotName(slot), date(started), took, usage.price, tokens(usage))),
      ended && h("p.text", {}, h("span.faint", {}, "Ended: "), account),
      summary && h("p.text", {}, h("span.faint", {}, "In its words: "), summary),
      findings.map(finding),
      h("nav.tabs", { "aria-label": "Parts of the attempt" }, links),
      h("div.part", { key: `${callKey(call)} ${part}` }, content(part, call, run)),
    ),
  );
}

/** @type {(finding: Finding) => Tag} */
function finding({ severity, gate, message, evidence }) {
  const heading = h("p.text", {}, badge(severity), h("span.faint", {}, ` ${gate} `), worded(message));
  return h("div.finding", {}, heading, evidence && quoted(evidence));
}

/** @type {(part: string, call: Call, run: string) => Child} */
function content(part, call, run) {
  const name = { ...named(run), number: call.number, label: call.label };
  // An ended call's log does not change, so it is not fetched again.
  if (part === "Log")
    return once(askForLog(name, call.ended ?? recordsVersion()), (steps) => log(steps, call));
  if (part === "Changes") return once(ask("changes", name), diffView);
  return once(ask("evidence", name), (evidence) => {
    if (part === "Checks") return checks(call, evidence.outputs);
    const text = part === "Packet" ? evidence.packet : evidence.result;
    return text ? quoted(text) : empty(`There is no ${part.toLowerCase()} on file.`);
  });
}

/** @type {(steps: NumberedStep[], call: Call) => Tag} */
function log(steps, { ended }) {
  if (steps.length === 0)
    return empty(ended ? "It printed nothing, or its log was cleaned away." : "Nothing yet.");
  const gap = worded("Steps are left out here. `dualloop log` prints them.");
  const lines = steps.map(({ number, kind, text }) =>
    h("li", { key: number, class: kind }, kind === "gap" ? gap : text),
  );
  const dropped = steps[0]?.number !== 0 && h("li.gap", {}, gap);
  return h("div.log", { tabindex: 0, role: "log", "aria-label": "Log" }, h("ol", {}, dropped, lines));
}

/** @type {(call: Call, outputs: Record<string, string>) => Child} */
function checks({ checks, notes }, outputs) {
  const outcomes = new Map(checks.map((check) => [check.command, check]));
  const printed = new Map(Object.entries(outputs));
  const rows = [...new Set([...outcomes.keys(), ...printed.keys()])].map((command) => {
    const [outcome, output] = [outcomes.get(command), printed.get(command)];
    const heading = h("p.text", {}, badge(outcome?.verdict ?? "ran"), " ", h("code", {}, command));
    const details = outcome?.only_when_clean
      ? h("p.faint", {}, "It failed in a clean checkout. The finding above has its output.")
      : output?.trim() && quoted(output);
    return h("div.finding", {}, heading, details);
  });
  return [rows.length > 0 ? rows : empty("No check has run on it."), notes.map(fact)];
}
