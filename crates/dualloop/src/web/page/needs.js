// The items that need the user's attention, each with its button.

import { card, submitButton, submitting, text } from "./card.js";
import { h } from "./dom.js";
import { count, dollars } from "./format.js";
import { offered } from "./offer.js";
import { badge, commandButton, moreButton, packetLink, quoted, section, shownOf } from "./parts.js";
import { questionCard } from "./question.js";
import { to } from "./route.js";

/** @type {(needs: Need[], run: string) => Child} */
export function needsSection(needs, run) {
  // Each kind is truncated separately, so that a hundred failures hide no question.
  const kinds = [...new Set(needs.map((need) => need.kind))].map((kind) => {
    const all = needs.filter((need) => need.kind === kind);
    const shown = all.slice(0, shownOf(kind, 4));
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
      return action(need);
    case "failed_task": {
      const href = need.run ? to("", { run: need.run }) : "#/tasks";
      const heading = [badge("failed", "task failed"), h("a.id", { href }, need.task)];
      return card(`task ${need.task}`, "bad", heading, text(need.summary));
    }
  }
}

/** @type {(need: Extract<Need, { kind: "resume" }>, run: string) => Tag} */
function resume({ reason, spent_usd }, run) {
  const hint = spent_usd !== null && `New total, above ${dollars(spent_usd)}`;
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
    badge("stopped", "not running"),
    text(reason ?? "It has work that can go on."),
    h("form", { onsubmit }, h("div.row", {}, fields)),
  );
}

/** @type {(need: Extract<Need, { kind: "action" }>) => Tag} */
function action({ id, name, requested_by, command, input, obstacle }) {
  const key = `action ${id}`;
  const heading = [
    badge("pending", "action"),
    h("span.id", {}, name),
    h("span.faint", {}, `requested by ${requested_by}`),
  ];
  const content = [
    command && h("p.text", {}, "It would run ", h("code", {}, command)),
    input.length > 0 && [
      h("p.faint", {}, `With this input (${count(input.length, "line")}):`),
      quoted(input.join("\n")),
    ],
    obstacle && text(obstacle),
  ];
  return card(key, "ask", heading, content, [
    !obstacle && commandButton("Approve", key, { command: "approve", id }, "primary"),
    commandButton("Reject", key, { command: "reject", id }),
  ]);
}
