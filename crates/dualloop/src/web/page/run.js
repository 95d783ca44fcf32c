// The first page: one run, from what needs the user down to its details.

import { withDecided } from "./action.js";
import { addForm } from "./add.js";
import { h } from "./dom.js";
import { between, count, date, joined, slotName } from "./format.js";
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

/** @type {(page: RunPage) => Child} */
export function runPage(page) {
  const { status, heading } = page;
  const [needs, add] = [needsSection(withDecided(page), status.run ?? ""), page.is_current && addForm()];
  if (!status.run || !heading) {
    const advice =
      "Add a task here, or start a plan with `dualloop run PLAN`. Scheduled work is under Tasks.";
    return [
      title("No plan has been run here"),
      add,
      needs,
      empty(worded(advice)),
      actions(status),
      notes(status),
    ];
  }
  const live = status.state === "running" ? ask("live", { run: status.run }, activityVersion()).value : null;
  return [
    top(page, heading, live),
    add,
    needs,
    live && slots(live, page),
    heading.counts.length > 0 && graphSection(page),
    timelineSection(page),
    heading.counts.length > 0 && packetsSection(status.packets),
    nodes(status),
    actions(status),
    notes(status),
  ];
}

/** @type {(page: RunPage, heading: Heading, live: LiveStatus | null | undefined) => Tag} */
function top({ status, can_stop, times: [began, latest] }, { subject, standing, headline, counts }, live) {
  const took = began && between(began, status.state === "running" ? null : latest);
  const stop = can_stop && commandButton("Stop", "stop", { command: "stop" });
  const shares = counts.map(([state, size]) =>
    h("i", { key: state, class: look(state).tone, "--size": size }),
  );
  const legend = counts.map(([state, size]) => badge(state, `${size} ${state.replaceAll("_", " ")}`));
  return h(
    "div.heading",
    {},
    h("div.row", {}, title(worded(subject)), badge(standing ?? ""), stop),
    h("p.faint", {}, worded(joined(headline, (live?.usage ?? status).price, took, date(began)))),
    counts.length > 0 && [h("div.shares", { "aria-hidden": "true" }, shares), h("p.legend", {}, legend)],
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
          ["Cost", (busy) => busy.usage.price, "figure extra"],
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
function actions({ actions }) {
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
    ...escalations.map(({ friction, count }) => worded(`Escalated, after ${count} times: ${friction}`)),
    ...next.map(({ command, purpose }) => [h("code", {}, command), ` ${purpose}`]),
  ];
  const list = lines.map((line) => h("li.text", {}, line));
  return lines.length > 0 && section("Notes", null, h("ul.card.notes", {}, list));
}
