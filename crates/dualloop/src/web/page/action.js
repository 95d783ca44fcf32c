// An action's card. Once it has been decided here it stays where it is, with its outcome, so that no
// other card slides under the pointer.

import { card, text } from "./card.js";
import { h } from "./dom.js";
import { count } from "./format.js";
import { badge, commandButton, quoted } from "./parts.js";
import { link } from "./store.js";

/** @typedef {Extract<Need, { kind: "action" }>} ActionNeed */

/** @type {Map<string, ActionNeed>} */
const decided = new Map();
addEventListener("hashchange", () => decided.clear());

/** The needs, with the actions that were decided on this page. @type {(page: RunPage) => Need[]} */
export function withDecided({ needs, status }) {
  const cards = new Map(needs.flatMap((need) => (need.kind === "action" ? [[need.id, need]] : [])));
  for (const { id, state } of status.actions) {
    const need = decided.get(id);
    if (need && !cards.has(id)) cards.set(id, { ...need, state, is_running: false, obstacle: null });
  }
  const actions = [...cards.values()].sort((a, b) => Number(a.id) - Number(b.id));
  return [...needs.filter((need) => need.kind !== "action"), ...actions];
}

export function decidedCount() {
  return decided.size;
}

/** @type {(need: ActionNeed) => Tag} */
export function actionCard(need) {
  const { id, name, requested_by, command, input, state, obstacle } = need;
  const key = `action ${id}`;
  if (link.pressed.has(key)) decided.set(id, need);
  const standing = need.is_running || link.pressed.has(key) ? "running" : state;
  const heading = [
    badge(standing, `action ${id}`),
    h("span.id", {}, name),
    h("span.faint", {}, `requested by ${requested_by}`),
  ];
  const content = [
    command && h("p.text", {}, "Its command is ", h("code", {}, command)),
    input.length > 0 && [
      h("p.faint", {}, `With this input (${count(input.length, "line")}):`),
      quoted(input.join("\n")),
    ],
    obstacle && standing !== "running" && text(obstacle),
  ];
  const buttons = [
    !obstacle && commandButton("Approve", key, { command: "approve", id }, "primary"),
    commandButton("Reject", key, { command: "reject", id }),
  ];
  const tone = { running: "busy", pending: "ask", failed: "bad", done: "good", rejected: "idle" }[standing];
  return card(key, `${tone} action`, heading, content, standing === "pending" ? buttons : badge(standing));
}
