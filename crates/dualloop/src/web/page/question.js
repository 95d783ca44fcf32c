// A worker's question. What has been typed is kept while the user looks at other pages.

import { card, submitButton, submitting, text } from "./card.js";
import { h } from "./dom.js";
import { offered } from "./offer.js";
import { badge, commandButton, packetLink } from "./parts.js";
import { to } from "./route.js";
import { redraw } from "./store.js";

/** @type {Allowance[]} */
const ALLOWANCES = ["stubs", "test-changes", "special-cases", "suppressions", "secrets", "large-files"];

/** @typedef {{ text: string, files: string, allow: Allowance[] }} Draft */

/** @type {(need: Extract<Need, { kind: "question" }>) => Tag} */
export function questionCard({ run, task, packet: id, dispatch, question, grant, unchanged, offer }) {
  const name = `answer ${run} ${id} ${dispatch} ${question}`;
  /** @type {Draft} */
  const draft = JSON.parse(sessionStorage.getItem(name) ?? "null") ?? { text: "", files: "", allow: [] };
  /** @type {Listener} */
  const oninput = ({ currentTarget: form }) => {
    if (!(form instanceof HTMLFormElement)) return;
    const typed = draftOf(new FormData(form));
    form.querySelector("textarea")?.setCustomValidity(typed.text.trim() ? "" : "Write an answer.");
    sessionStorage.setItem(name, JSON.stringify(typed));
    redraw();
  };
  /** @type {(draft: Draft, granted?: Needs) => Button} */
  const answer = ({ text, files, allow }, granted = { files: [], allow: [] }) => ({
    command: "answer",
    run,
    id,
    text: text.trim() || "Go ahead.",
    files: [...granted.files, ...files.split("\n").flatMap((line) => line.trim() || [])],
    allow: [...granted.allow, ...allow],
  });
  const onsubmit = submitting(name, (fields) => answer(draftOf(fields)));
  const asked = [...grant.files, ...grant.allow].map((it) => h("code", {}, it));
  const asker = task
    ? [h("a.id", { href: to("packet", { run, id }) }, id), h("span.faint", {}, `in the task ${task}`)]
    : packetLink(id);
  return card(
    name,
    "ask",
    [badge("asked", "asks"), asker],
    [
      text(question),
      offer
        ? offered(offer, run, id, name)
        : asked.length > 0 &&
          h("p.row.wish", {}, "It asks for", asked, commandButton("Allow", name, answer(draft, grant))),
      unchanged && h("p.row", {}, commandButton("Accept", name, { command: "accept", run, id })),
      h("form", { onsubmit, oninput }, fields(draft, id, submitButton("Answer", name))),
    ],
  );
}

/** @type {(fields: FormData) => Draft} */
function draftOf(fields) {
  const allow = /** @type {Allowance[]} */ (fields.getAll("allow"));
  return { text: String(fields.get("text")), files: String(fields.get("files")), allow };
}

/** @type {(draft: Draft, id: string, button: Tag) => Child} */
function fields({ text, files, allow }, id, button) {
  const words = { name: "text", rows: 1, required: true, placeholder: "Your answer" };
  const paths = { name: "files", rows: 1, placeholder: "More files, one a line" };
  const boxes = ALLOWANCES.map((value) => {
    const box = h("input", { type: "checkbox", name: "allow", value, checked: allow.includes(value) });
    return h("label", {}, box, value);
  });
  const more = files || allow.length > 0 ? "Also allow… (some are chosen)" : "Also allow…";
  return [
    h("div.row", {}, h("textarea", { ...words, "aria-label": `Answer for ${id}` }, text), button),
    h(
      "details",
      {},
      h("summary", {}, more),
      h("textarea", { ...paths, "aria-label": "More files" }, files),
      boxes,
    ),
  ];
}
