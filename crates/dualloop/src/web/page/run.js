// The first page: one run, from what needs the user down to its details.

import { h } from "./dom.js";
import { between, count, date, joined, price, slotName } from "./format.js";
import { graphSection } from "./graph.js";
import { needsSection } from "./needs.js";
import { packetsSection } from "./packets.js";
import {
  badge,
  commandButton,
  empty,
  look,
  packetLink,
  quoted,
  section,
  table,
  title,
  worded,
} from "./parts.js";
import { callKey, to } from "./route.js";
import { activityVersion, ask } from "./store.js";
import { timelineSection } from "./timeline.js";

/** @type {PacketState[]} */
const FURTHEST_FIRST = [
  "done",
  "integrating",
  "pending_review",
  "implementing",
  "awaiting_input",
  "failed",
  "skipped",
  "queued",
];

/** @type {(page: RunPage) => Child} */
export function runPage(page) {
  const { status, needs } = page;
  if (!status.run) {
    const advice = "Start one with `dualloop run PLAN`, and it shows here.";
    return [
      title("No plan has been run here"),
      needsSection(needs, ""),
      empty(worded(advice)),
      notes(status),
    ];
  }
  const live = status.state === "running" ? ask("live", { run: status.run }, activityVersion()).value : null;
  return [
    heading(page, live),
    needsSection(needs, status.run),
    live && slots(live, page),
    graphSection(page),
    timelineSection(page),
    packetsSection(status.packets),
    nodes(status),
    decidedActions(status),
    notes(status),
  ];
}

/** @type {(page: RunPage, live: LiveStatus | null | undefined) => Tag} */
function heading({ status, subject, headline, times: [began, latest] }, live) {
  const isRunning = status.state === "running";
  const took = began && between(began, isRunning ? null : latest);
  const shares = FURTHEST_FIRST.map((state) => ({
    state,
    size: status.packets.filter((packet) => packet.state === state).length,
  })).filter(({ size }) => size > 0);
  return h(
    "div.heading",
    {},
    h(
      "div.row",
      {},
      title(subject),
      badge(status.state ?? ""),
      isRunning && commandButton("Stop", "stop", { command: "stop" }),
    ),
    h("p.faint", {}, joined(headline, price(live?.usage ?? status), took, date(began))),
    h(
      "div.shares",
      { "aria-hidden": "true" },
      shares.map(({ state, size }) => h("i", { key: state, class: look(state).tone, "--size": size })),
    ),
    h(
      "p.legend",
      {},
      shares.map(({ state, size }) => badge(state, `${size} ${state.replaceAll("_", " ")}`)),
    ),
  );
}

/** @type {(live: LiveStatus, page: RunPage) => Tag} */
function slots({ slots, running }, { status, timeline }) {
  // The planner and the council are in no plan, and are identified by their calls.
  /** @type {(busy: LiveStatus["slots"][0]) => Child} */
  const linkTo = ({ packet: id, slot }) => {
    if (status.packets.some((packet) => packet.id === id)) return packetLink(id);
    const call = timeline.findLast((span) => span.packet === id && slotName(span.slot) === slotName(slot));
    return call ? h("a.id", { href: to("packet", { id, call: callKey(call) }) }, id) : id;
  };
  return section(
    "Now",
    null,
    slots.length === 0
      ? empty("No slot is busy.")
      : table("Busy slots", slots, (busy) => slotName(busy.slot), [
          ["Slot", (busy) => slotName(busy.slot), "extra faint"],
          ["Packet", linkTo],
          ["Doing", (busy) => busy.doing, "wide clipped"],
          ["Attempt", (busy) => busy.attempt, "figure extra"],
          ["Time", (busy) => between(busy.started), "figure"],
          ["Cost", (busy) => price(busy.usage), "figure extra"],
        ]),
    running.length > 0 &&
      table("Running checks", running, (it) => it.place, [
        ["Where", (it) => it.place, "extra faint"],
        ["For", (it) => it.purpose],
        ["Command", (it) => it.command, "wide clipped"],
        ["Time", (it) => between(it.started), "figure"],
      ]),
  );
}

/** @type {(status: RunView) => Child} */
function nodes({ nodes }) {
  const rows = table("Nodes", nodes, (node) => node.name, [
    ["Node", (node) => node.name],
    ["Provides", (node) => joined(count(node.slots, "slot"), node.draining && "draining")],
    ["Agents and labels", (node) => joined(...node.agents, ...node.labels), "wide"],
  ]);
  return nodes.length > 0 && section("Nodes", null, rows);
}

/** @type {(status: RunView) => Child} */
function decidedActions({ actions }) {
  const rows = table("Actions", actions.toReversed(), (action) => action.id, [
    ["Action", (action) => `${action.id} ${action.name}`],
    ["State", (action) => badge(action.state === "rejected" ? "" : action.state, action.state)],
    ["For", (action) => action.requested_by, "extra"],
    ["Outcome", ({ reason, output }) => [worded(reason ?? ""), output && quoted(output)], "wide"],
  ]);
  return actions.length > 0 && section("Actions", null, rows);
}

/** @type {(status: RunView) => Child} */
function notes({ notices, escalations, next }) {
  const lines = [
    ...notices.map(worded),
    ...escalations.map(({ friction, count }) => `Escalated, after ${count} times: ${friction}`),
    ...next.map(({ command, purpose }) => [h("code", {}, command), ` ${purpose}`]),
  ];
  const list = lines.map((line) => h("li.text", {}, line));
  return lines.length > 0 && section("Notes", null, h("ul.card.notes", {}, list));
}
