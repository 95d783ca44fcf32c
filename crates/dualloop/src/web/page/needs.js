// The items that need the user's attention, each with its button.

import { actionCard, decidedCount } from "./action.js";
import { card, submitButton, submitting, text } from "./card.js";
import { h } from "./dom.js";
import { offered } from "./offer.js";
import { badge, commandButton, moreButton, packetLink, section, shownOf } from "./parts.js";
import { questionCard } from "./question.js";
import { to } from "./route.js";

/** @type {(needs: Need[], run: string) => Child} */
export function needsSection(needs, run) {
  // Each kind is truncated separately, so that a hundred failures hide no question.
  const kinds = [...new Set(needs.map((need) => need.kind))].map((kind) => {
    const all = needs.filter((need) => need.kind === kind);
    const shown = all.slice(0, shownOf(kind, 4) + (kind === "action" ? decidedCount() : 0));
    const others = all.length - shown.length;
    return [
      shown.map((need) => cardOf(need, run)),
      others > 0 && moreButton(kind, `Show more like these (${others})`),
    ];
  });
  return needs.length > 0 && section("Needs you", null, h("div.needs", {}, kinds));
}

/** @type {(need: Need, run: string) => Tag} */
function cardOf(need, run) {
  switch (need.kind) {
    case "question":
      return questionCard(need);
    case "offer": {
      const key = `offer ${need.packet} ${need.offer.attempt}`;
      const reason = need.offer.summary && text(`Its worker says: ${need.offer.summary}`);
      const heading = [badge("asked", "sent back"), packetLink(need.packet)];
      return card(key, "ask", heading, [reason, offered(need.offer, run, need.packet, key)]);
    }
    case "failure": {
      const retry = commandButton("Retry", `retry ${need.packet}`, {
        command: "retry",
        run,
        id: need.packet,
      });
      return card(
        `failure ${need.packet}`,
        "bad",
        [badge("failed"), packetLink(need.packet)],
        text(need.reason),
        retry,
      );
    }
    case "obstacle": {
      const others = need.packets.length > 5 && `and ${need.packets.length - 5} more`;
      const heading = [badge("waiting", "held up"), need.packets.slice(0, 5).map(packetLink), others];
      return card(`obstacle ${need.reason}`, "ask", heading, text(need.reason));
    }
    case "resume":
      return resume(need, run);
    case "action":
      return actionCard(need);
    case "review": {
      const open = h("a.button.primary", { href: to("review") }, "Review");
      return card("review", "ask", badge("waiting", "not merged"), text(need.summary), open);
    }
    case "failed_task": {
      const href = need.run ? to("", { run: need.run }) : "#/tasks";
      const heading = [badge("failed", "task failed"), h("a.id", { href }, need.task)];
      return card(`task ${need.task}`, "bad", heading, text(need.summary));
    }
  }
}

/** @type {(need: Extract<Need, { kind: "resume" }>, run: string) => Tag} */
function resume({ reason, spent }, run) {
  const hint = spent && `New total, above ${spent}`;
  const budget = { name: "budget", required: true, inputmode: "decimal", placeholder: hint };
  const onsubmit = submitting("resume", (fields) => ({
    command: "resume",
    run,
    budget: fields.get("budget")?.toString() ?? null,
  }));
  const fields = [hint && h("input", { ...budget, "aria-label": hint }), submitButton("Resume", "resume")];
  return card(
    "resume",
    "ask",
    badge("stopped", "can go on"),
    text(reason ?? "It has work that can go on."),
    h("form", { onsubmit }, h("div.row", {}, fields)),
  );
}
