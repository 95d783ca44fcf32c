// The review of a whole run or of one packet: its diff, with the evidence and the decisions beside it.

import { annotator, reviseForms } from "./comments.js";
import { diffView } from "./diff.js";
import { h } from "./dom.js";
import { needsSection } from "./needs.js";
import {
  badge,
  commandButton,
  empty,
  fact,
  moreButton,
  once,
  section,
  shownOf,
  title,
  worded,
} from "./parts.js";
import { here, named, to } from "./route.js";
import { ask } from "./store.js";

/** @type {Record<Verb, string>} */
const LABELS = { merge: "Merge", drop: "Drop", restore: "Bring back", undo: "Undo", discard: "Discard" };

/** @type {(page: RunPage) => Child} */
export function reviewPage({ status: { run, packets }, needs }) {
  if (!run) return [title("Review"), empty("There is nothing to review yet.")];
  const { id } = here();
  const packet = packets.find((it) => it.id === id);
  const content = once(ask("review", { ...named(run), id }), ({ review, changes }) => {
    const decide = [review.decisions.map((it) => decision(run, it)), reviseForms(run, review.revisable)];
    const canDecide = review.decisions.length + review.revisable.length > 0;
    return [
      h("div.part", { key: `changes ${id}` }, diffView(changes, annotator(run, review.revisable))),
      h(
        "aside",
        { key: `aside ${id}` },
        canDecide && section("Decide", null, h("div.card.padded", {}, decide)),
        evidence(review, !id),
      ),
    ];
  });
  return [
    h(
      "div.heading",
      {},
      h("div.row", {}, title(worded(packet?.title ?? "The whole run")), packet && standing(packet)),
      packet?.reason && h("p.text", {}, worded(packet.reason)),
      packet && h("p", {}, h("a", { href: to("packet", { id }) }, "Its task, attempts and logs")),
    ),
    needsSection(
      needs.filter((need) => need.kind === "resume"),
      run,
    ),
    h("div.review", {}, chooser(packets, id), content),
  ];
}

/** @type {(packet: PacketView) => Tag} */
function standing({ state, merged, commit }) {
  return commit ? badge(merged ? "done" : "integrating", merged ? "merged" : "landed") : badge(state);
}

/** @type {(packets: PacketView[], chosen: string | null) => Tag} */
function chooser(packets, chosen) {
  const place = packets.findIndex(({ id }) => id === chosen);
  const shown = packets.slice(0, Math.max(shownOf("reviewed", 100), place + 2));
  /** @type {(index: number, id: string | null, ...content: Child[]) => Tag} */
  const link = (index, id, ...content) => {
    const rel = { [place - 1]: "prev", [place + 1]: "next" }[index];
    return h("a", { key: id, rel, href: to("review", { id }), "aria-current": index === place }, content);
  };
  return h(
    "nav.card.chooser",
    { "aria-label": "What to review" },
    link(-1, null, "The whole run"),
    shown.map((packet, index) => link(index, packet.id, h("span.id", {}, packet.id), standing(packet))),
    packets.length > shown.length && moreButton("reviewed", "Show more"),
  );
}

/** @type {(run: string, decision: Decision) => Tag} */
function decision(run, { verb, ids, effect }) {
  const style = verb === "merge" ? "primary" : "";
  const button = commandButton(LABELS[verb], `${verb} ${ids}`, { command: "decide", run, verb, ids }, style);
  // A discarded run cannot be opened again, so that takes a second click.
  if (verb === "discard") {
    const warning = h("div.decision", {}, button, h("p.faint", {}, effect));
    return h("details", { key: verb }, h("summary.faint", {}, "Discard the run…"), warning);
  }
  return h("div.decision", { key: verb }, button, h("p.faint", {}, worded(effect)));
}

/** @type {(review: Review, isOfRun: boolean) => Child} */
function evidence({ accounts, left_out }, isOfRun) {
  const lists = accounts.map(({ id, evidence }) =>
    h(
      "div.finding",
      { key: id },
      isOfRun && h("a.id", { href: to("review", { id }) }, id),
      evidence.map(fact),
    ),
  );
  const rest =
    left_out > 0 && h("p.faint", {}, `Choose one of the other ${left_out} packets for its evidence.`);
  return lists.length > 0 && section("Evidence", null, h("div.card.padded", {}, lists, rest));
}
