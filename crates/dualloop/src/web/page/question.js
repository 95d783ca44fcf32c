// A worker's question. What has been typed is kept while the user looks at other pages.

import { card, submitButton, submitting, text } from "./card.js";
import { h } from "./dom.js";
import { offerLines } from "./offer.js";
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
    const typed = draftOf(fields);
    if (offer && lands(typed, offer)) return { command: "grant", run, id, attempt: offer.attempt };
    const { text, files, more, allow } = typed;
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
      offer && offerLines(offer),
      unchanged && h("p.row", {}, commandButton("Accept", name, { command: "accept", run, id })),
      h(
        "form",
        { onsubmit, oninput },
        fields(draft, grant, id, submitButton(label(draft, grant, offer), name)),
      ),
    ],
  );
}

/** @type {(draft: Draft) => boolean} */
function grants({ files, more, allow }) {
  return files.length + allow.length > 0 || more.trim() !== "";
}

/** Whether it grants just what finished work needs, and says nothing. @type {(draft: Draft, offer: OfferView) => boolean} */
function lands({ text, files, more, allow }, offer) {
  const isSame = allow.length === offer.allow.length && offer.allow.every((it) => allow.includes(it));
  return isSame && files.length === 0 && !(text + more).trim();
}

/** Words grant nothing, so the button says what it does. @type {(draft: Draft, asked: Needs, offer: OfferView | null) => string} */
function label(draft, asked, offer) {
  if (offer && lands(draft, offer)) return "Allow and land";
  if (grants(draft)) return "Answer and grant";
  return asked.files.length + asked.allow.length > 0 ? "Answer without granting" : "Answer";
}

/** @type {(fields: FormData) => Draft} */
function draftOf(fields) {
  const [files, allow] = [
    fields.getAll("files").map(String),
    /** @type {Allowance[]} */ (fields.getAll("allow")),
  ];
  return { text: String(fields.get("text")), files, more: String(fields.get("more")), allow };
}

/** @type {(draft: Draft, asked: Needs, id: string, button: Tag) => Child} */
function fields(draft, asked, id, button) {
  /** @type {(list: "files" | "allow") => (value: string) => Tag} */
  const box = (list) => (value) => {
    const checked = draft[list].some((it) => it === value);
    return h("label", {}, h("input", { type: "checkbox", name: list, value, checked }), h("code", {}, value));
  };
  const wishes = [...asked.files.map(box("files")), ...asked.allow.map(box("allow"))];
  const words = { name: "text", rows: 1, required: !grants(draft), placeholder: "Your answer" };
  const paths = { name: "more", rows: 1, placeholder: "More files, one a line", "aria-label": "More files" };
  return [
    wishes.length > 0 && h("p.wish", {}, h("span", {}, "Tick what you grant:"), wishes),
    h("div.row", {}, h("textarea", { ...words, "aria-label": `Answer for ${id}` }, draft.text), button),
    h(
      "details",
      {},
      h("summary", {}, "Also allow…"),
      h("textarea", paths, draft.more),
      ALLOWANCES.filter((it) => !asked.allow.includes(it)).map(box("allow")),
    ),
  ];
}
