// The checkout's runs.

import { h } from "./dom.js";
import { date } from "./format.js";
import { badge, empty, moreButton, once, shownOf, table, title, worded } from "./parts.js";
import { to } from "./route.js";
import { ask } from "./store.js";

/** @type {() => Child} */
export function historyPage() {
  const limit = shownOf("runs", 30);
  const list = once(ask("runs", { limit }), (runs) => [
    runs.length === 0
      ? empty("Nothing has been run here yet.")
      : table("Past runs", runs, (it) => it.run, [
          ["Began", (it) => date(it.started), "when faint"],
          ["State", (it) => it.heading.standing && badge(it.heading.standing)],
          [
            "Run",
            ({ run, heading: { subject, headline } }) => [
              h("a", { href: to("", { run }) }, worded(subject)),
              h("p.faint.brief", {}, worded(headline)),
            ],
            "wide",
          ],
          ["Id", (it) => it.run, "extra faint id"],
          ["Cost", (it) => it.usage.price, "figure"],
        ]),
    runs.length === limit && moreButton("runs", "Look further back"),
  ]);
  return [title("Past runs"), list];
}
