// One packet: its task, and each agent call with its records.

import { callSection } from "./call.js";
import { h } from "./dom.js";
import { callName, joined } from "./format.js";
import { needsSection } from "./needs.js";
import { badge, empty, once, packetLink, section, title, worded } from "./parts.js";
import { callKey, here, named, to } from "./route.js";
import { ask } from "./store.js";

/** The latest attempt, as it was last drawn at this address. @type {{ id: string, latest?: string } | null} */
let seen = null;
addEventListener("hashchange", () => {
  seen = null;
});

/** @type {(page: RunPage) => Child} */
export function packetPage({ status, needs }) {
  const { id, call: chosen } = here();
  const { run, packets } = status;
  if (!run || !id) return empty("There is no such packet.");
  const own = needs
    .filter((need) => need.kind !== "question" || need.run === run)
    .filter((need) => need.kind === "resume" || ("packet" in need && need.packet === id));
  const isPlanned = packets.some((packet) => packet.id === id);
  const number = isPlanned ? null : chosen?.split("-")[0];
  const content = once(ask("packet", { ...named(run), id, number }), (history) => {
    const { view, calls } = history;
    // A choice holds until there is a new attempt.
    const latest = calls.findLast((it) => !it.review);
    if (isPlanned && seen?.id === id && seen.latest !== (latest && callKey(latest))) {
      window.history.replaceState(null, "", to("packet", { id, part: here().part }));
    }
    seen = { id, latest: latest && callKey(latest) };
    const call = calls.find((it) => callKey(it) === here().call) ?? latest;
    const facts = joined(history.effort, view.price, view.commit?.slice(0, 7));
    return [
      h(
        "div.heading",
        {},
        h(
          "div.row",
          {},
          title(worded(view.title), history.subject && [" ", packetLink(history.subject)]),
          badge(view.state),
          isPlanned && view.dispatches > 0 && h("a.button", { href: to("review", { id }) }, "Review"),
        ),
        h("p.faint", {}, h("span.id", {}, id), ` · ${facts}`),
        view.reason && !own.some((need) => "packet" in need) && h("p.text", {}, worded(view.reason)),
      ),
      needsSection(own, run),
      brief(history),
      call
        ? callSection(call, { id, run, isRunning: status.state === "running" }, tabs(id, calls, call))
        : empty("No worker has started on it."),
    ];
  });
  return [neighbours(packets, id), h("div.page", { key: id }, content)];
}

/** @type {(packets: PacketView[], id: string) => Tag} */
function neighbours(packets, id) {
  const place = packets.findIndex((packet) => packet.id === id);
  /** @type {(rel: string, packet: PacketView | undefined, words: (id: string) => string) => Child} */
  const link = (rel, packet, words) =>
    packet &&
    h("a", { key: rel, rel, href: to("packet", { id: packet.id, part: here().part }) }, words(packet.id));
  return h(
    "nav.row.neighbours",
    { "aria-label": "Packets" },
    h("a", { rel: "up", href: to("") }, "← The run"),
    link("prev", packets[place - 1], (id) => `‹ ${id}`),
    link("next", packets[place + 1], (id) => `${id} ›`),
  );
}

/** @type {(history: PacketHistory) => Tag} */
function brief({ view, packet, answers, advice }) {
  const { task, files, checks = [], criteria = [], after = [] } = packet;
  /** @type {(words: string) => Tag} */
  const code = (words) => h("code", {}, words);
  /** @type {[string, Child[]][]} */
  const terms = [
    ["Files", files.map(code)],
    ["Also changed", view.took.map(code)],
    ["Checks", checks.map(code)],
    ["Criteria", criteria.map((words) => h("p.text", {}, words))],
    ["After", after.map(packetLink)],
    ["Replaced by", view.replaced_by.map(packetLink)],
    ["Advice", advice.map(({ agent, text }) => h("p.text", {}, h("span.faint", {}, `${agent}: `), text))],
    [
      "Answers",
      answers.map(({ question, text, by_planner }) =>
        h("p.text", {}, h("span.faint", {}, `${question} ${by_planner ? "The planner" : "You"}: `), text),
      ),
    ],
  ];
  const list = terms.map(([name, items]) => items.length > 0 && [h("dt", {}, name), h("dd", {}, items)]);
  const rest = (task.startsWith(view.title) ? task.slice(view.title.length) : task).trim();
  const words = rest && h("p.text.task", { tabindex: 0 }, rest);
  return section("Task", null, h("div.card.padded", {}, words, h("dl", {}, list)));
}

/** @type {(id: string, calls: Call[], current: Call) => Tag} */
function tabs(id, calls, current) {
  const links = calls.map((call) => {
    const href = to("packet", { id, call: callKey(call), part: here().part });
    return h(
      "a",
      { key: callKey(call), href, "aria-current": call === current },
      badge(call.fate, callName(call) + (call.is_earlier ? ", before it was rewritten" : "")),
    );
  });
  return h("nav.calls", { "aria-label": "Attempts" }, links);
}
