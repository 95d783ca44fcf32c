// Comments on a diff's lines. They are kept in the tab until they are sent, as one `revise` for each packet.

import { submitButton, submitting } from "./card.js";
import { h } from "./dom.js";
import { count } from "./format.js";
import { redraw } from "./store.js";

/** `blob` is the version of the file that was commented on. @typedef {{ id: string, blob: string, comment: LineComment }} Draft */

/** @type {(run: string) => Draft[]} */
function draftsOf(run) {
  return JSON.parse(sessionStorage.getItem(`comments ${run}`) ?? "[]");
}

/** @type {(run: string, change: (drafts: Draft[]) => Draft[]) => void} */
function edit(run, change) {
  sessionStorage.setItem(`comments ${run}`, JSON.stringify(change(draftsOf(run))));
  redraw();
}

/** @type {(blob: string, comment: Omit<LineComment, "code" | "text">) => string} */
function placeOf(blob, { path, line, is_removed }) {
  return `${blob} ${is_removed} ${line} ${path}`;
}

/** @type {(run: string, revisable: Revisable[]) => import("./diff.js").Annotator} */
export function annotator(run, revisable) {
  const drafts = new Map(draftsOf(run).map((draft) => [placeOf(draft.blob, draft.comment), draft]));
  const changes = revisable.flatMap(({ id, files }) => files.map((path) => ({ id, path })));
  const owners = Map.groupBy(changes, ({ path }) => path);
  return (file, { kind, old, new: now, pieces }) => {
    const ids = (owners.get(file.path) ?? (revisable.length === 1 ? revisable : [])).map(({ id }) => id);
    const [id, line, is_removed] = [ids.at(-1), now ?? old, kind === "removed"];
    if (!id || !line) return null;
    const [blob, where] = [String(is_removed ? file.old : file.new), { path: file.path, line, is_removed }];
    const draft = drafts.get(placeOf(blob, where));
    /** @type {Listener} */
    const onclick = ({ currentTarget: button }) => {
      const comment = { ...where, code: pieces.map(([text]) => text).join(""), text: "" };
      if (!draft) edit(run, (all) => [...all, { id, blob, comment }]);
      const row = button instanceof Element ? button.parentElement : null;
      setTimeout(() => row?.nextElementSibling?.querySelector("textarea")?.focus());
    };
    return { onclick, below: draft && editor(run, draft, ids) };
  };
}

/** @type {(run: string, draft: Draft, ids: string[]) => Tag} */
function editor(run, { id, blob, comment }, ids) {
  const place = placeOf(blob, comment);
  /** @type {(change: (draft: Draft) => Draft[]) => void} */
  const update = (change) =>
    edit(run, (all) => all.flatMap((it) => (placeOf(it.blob, it.comment) === place ? change(it) : [it])));
  /** @type {Listener} */
  const oninput = ({ target }) => {
    if (target instanceof HTMLSelectElement) update((it) => [{ ...it, id: target.value }]);
    if (target instanceof HTMLTextAreaElement)
      update((it) => [{ ...it, comment: { ...it.comment, text: target.value } }]);
  };
  const options = ids.map((value) => h("option", { value, selected: value === id }, value));
  return h(
    "div.row.remark-box",
    { key: place, oninput },
    h(
      "textarea",
      { rows: 1, placeholder: "What should change here?", "aria-label": "Comment" },
      comment.text,
    ),
    ids.length > 1 && h("select", { "aria-label": "The packet that it is for" }, options),
    h("button.quiet", { type: "button", onclick: () => update(() => []) }, "Remove"),
  );
}

/**
 * A form for each packet that has comments, or for the only one.
 * @type {(run: string, revisable: Revisable[]) => Child}
 */
export function reviseForms(run, revisable) {
  const written = draftsOf(run).filter(({ comment }) => comment.text.trim());
  const byPacket = Map.groupBy(written, ({ id }) => id);
  const ids = revisable.map(({ id }) => id).filter((id) => revisable.length === 1 || byPacket.has(id));
  const forms = ids.map((id) =>
    reviseForm(run, id, byPacket.get(id)?.map((it) => it.comment) ?? [], revisable.length === 1),
  );
  return revisable.length > 0 && [h("p.faint", {}, "To comment, click a line's number."), forms];
}

/** @type {(run: string, id: string, comments: LineComment[], isOnly: boolean) => Tag} */
function reviseForm(run, id, comments, isOnly) {
  const name = `revise ${run} ${id}`;
  const onsubmit = submitting(
    name,
    (fields) => ({ command: "revise", run, id, text: String(fields.get("text")), comments }),
    () => {
      sessionStorage.removeItem(name);
      edit(run, (all) => all.filter((draft) => draft.id !== id));
    },
  );
  /** @type {Listener} */
  const oninput = ({ target }) =>
    target instanceof HTMLTextAreaElement && sessionStorage.setItem(name, target.value);
  const hint = isOnly ? "What should change?" : `More for ${id}`;
  const box = {
    name: "text",
    rows: 2,
    required: comments.length === 0,
    placeholder: hint,
    "aria-label": hint,
    oninput,
  };
  // They are listed here too, since a later commit may have changed the lines that they are on.
  const listed = comments.map(({ path, line, text }) =>
    h("li.text", {}, h("span.id.faint", {}, `${path}:${line} `), text),
  );
  const words = comments.length > 0 ? `Send back with ${count(comments.length, "comment")}` : "Send back";
  return h(
    "form.revise",
    { key: name, onsubmit },
    listed.length > 0 && h("ul", {}, listed),
    h("textarea", box, sessionStorage.getItem(name)),
    submitButton(words, name),
  );
}
