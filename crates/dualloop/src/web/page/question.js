// A worker's question. What has been typed is kept while the user looks at other pages.

import { card, submitButton, submitting, text } from "./card.js";
import { h } from "./dom.js";
import { offered } from "./offer.js";
import { badge, commandButton, packetLink } from "./parts.js";
import { to } from "./route.js";
import { redraw } from "./store.js";

/** @type {Allowance[]} */
const ALLOWANCES = ["stubs", "test-changes", "special-cases", "suppressions", "secrets", "large-files"];

/** @typedef {{ text: string, files: string[], more: string, allow: Allowance[] }} Draft */

/** @type {(need: Extract<Need, { kind: "question" }>) => Tag} */
export function questionCard({ run, task, packet: id, dispatch, question, grant, unchanged, offer }) {
  const name = `answer ${run} ${id} ${dispatch} ${question}`;
  /** @type {Draft} */
  const draft = JSON.parse(sessionStorage.getItem(name) ?? "null") ?? {
    text: "",
    files: [],
    more: "",
    allow: [],
  };
  /** @type {Listener} */
  const oninput = ({ currentTarget: form }) => {
    if (!(form instanceof HTMLFormElement)) return;
    const typed = draftOf(new FormData(form));
    const isBlank = !typed.text.trim() && !grants(typed);
    form.querySelector("textarea")?.setCustomValidity(isBlank ? "Write an answer." : "");
    sessionStorage.setItem(name, JSON.stringify(typed));
    redraw();
  };
  const onsubmit = submitting(name, (fields) => {
    const { text, files, more, allow } = draftOf(fields);
    const others = more.split("\n").flatMap((line) => line.trim() || []);
    return {
      command: "answer",
      run,
      id,
      text: text.trim() || "Go ahead.",
      files: [...files, ...others],
      allow,
    };
  });
  const asker = task
    ? [h("a.id", { href: to("packet", { run, id }) }, id), h("span.faint", {}, `in the task ${task}`)]
    : packetLink(id);
  return card(
    name,
    "ask",
    [badge("asked", "asks"), asker],
    [
      text(question),
      offer && offered(offer, run, id, name),
      unchanged && h("p.row", {}, commandButton("Accept", name, { command: "accept", run, id })),
      h("form", { onsubmit, oninput }, fields(draft, grant, id, name)),
    ],
  );
}

/** @type {(draft: Draft) => boolean} */
function grants({ files, more, allow }) {
  return files.length + allow.length > 0 || more.trim() !== "";
}

/** @type {(fields: FormData) => Draft} */
function draftOf(fields) {
  const [files, allow] = [
    fields.getAll("files").map(String),
    /** @type {Allowance[]} */ (fields.getAll("allow")),
  ];
  return { text: String(fields.get("text")), files, more: String(fields.get("more")), allow };
}

/**
 * Words grant nothing, so what was asked for has boxes to tick, and the button says which it does.
 * @type {(draft: Draft, asked: Needs, id: string, name: string) => Child}
 */
function fields(draft, asked, id, name) {
  /** @type {(list: "files" | "allow") => (value: string) => Tag} */
  const box = (list) => (value) => {
    const checked = draft[list].some((it) => it === value);
    return h("label", {}, h("input", { type: "checkbox", name: list, value, checked }), h("code", {}, value));
  };
  const wishes = [...asked.files.map(box("files")), ...asked.allow.map(box("allow"))];
  const refuses = wishes.length > 0 ? "Answer without granting" : "Answer";
  const words = { name: "text", rows: 1, required: !grants(draft), placeholder: "Your answer" };
  const paths = { name: "more", rows: 1, placeholder: "More files, one a line", "aria-label": "More files" };
  return [
    wishes.length > 0 && h("p.wish", {}, h("span", {}, "Tick what you grant:"), wishes),
    h(
      "div.row",
      {},
      h("textarea", { ...words, "aria-label": `Answer for ${id}` }, draft.text),
      submitButton(grants(draft) ? "Answer and grant" : refuses, name),
    ),
    h(
      "details",
      {},
      h("summary", {}, "Also allow…"),
      h("textarea", paths, draft.more),
      ALLOWANCES.filter((it) => !asked.allow.includes(it)).map(box("allow")),
    ),
  ];
}
