// Finished work that needs only an allowance: the lines in question, and the button that lands it.

import { h } from "./dom.js";
import { commandButton } from "./parts.js";

/** @type {Record<string, string>} */
const MARKS = { "- ": "span.removed", "+ ": "span.added" };

/** @type {(offer: OfferView) => Tag} */
export function offerLines({ details }) {
  const lines = details.split(/(?<=\n)/).map((line) => h(MARKS[line.slice(0, 2)] ?? "span", {}, line));
  return h("pre.offer", { tabindex: 0 }, lines);
}

/** @type {(offer: OfferView, run: string, id: string, key: string) => Child} */
export function offered(offer, run, id, key) {
  const { attempt, allow } = offer;
  const grant = commandButton("Allow and land", key, { command: "grant", run, id, attempt }, "primary");
  const names = allow.map((it) => h("code", {}, it));
  return [offerLines(offer), h("p.row.wish", {}, "It needs", names, grant)];
}
