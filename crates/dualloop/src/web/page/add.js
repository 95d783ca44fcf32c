// The box that adds a task. What has been typed is kept while the user looks at other pages.

import { submitButton, submitting } from "./card.js";
import { h } from "./dom.js";
import { redraw } from "./store.js";

const DRAFT = "add";

/** @type {Listener} */
function oninput({ target }) {
  if (target instanceof HTMLTextAreaElement) sessionStorage.setItem(DRAFT, target.value);
}

export function addForm() {
  const onsubmit = submitting(
    "add",
    (fields) => ({ command: "add", task: String(fields.get("task")) }),
    (form) => {
      sessionStorage.removeItem(DRAFT);
      for (const box of form.querySelectorAll("textarea")) box.value = "";
      redraw();
    },
  );
  const hint = "Add a task, in a sentence";
  const box = { name: "task", rows: 1, required: true, placeholder: hint, "aria-label": hint, oninput };
  const fields = [h("textarea", box, sessionStorage.getItem(DRAFT)), submitButton("Add", "add")];
  return h("form.row.add", { key: "add", onsubmit }, fields);
}
