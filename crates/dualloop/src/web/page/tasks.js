// Scheduled tasks, and their latest executions.

import { h } from "./dom.js";
import { joined } from "./format.js";
import { badge, empty, once, section, table, title, worded } from "./parts.js";
import { to } from "./route.js";
import { ask } from "./store.js";

/** @type {() => Child} */
export function tasksPage() {
  const list = once(ask("tasks"), ({ tasks, needs_daemon }) => {
    if (tasks.length === 0)
      return empty(worded("There are none. Define one under `[tasks.NAME]` in dualloop.toml."));
    const warning = "No daemon is running here. `dualloop daemon` keeps these schedules.";
    return [needs_daemon && h("p.banner.ask", {}, worded(warning)), tasks.map(taskSection)];
  });
  return [title("Scheduled tasks"), list];
}

/** @type {(task: TaskRecord) => Tag} */
function taskSection({ name, schedule, timezone, next, running, backoff, rows }) {
  const when = joined(schedule ?? "no schedule", schedule && timezone, next && `next ${next}`);
  /** @type {(row: HistoryRow) => Child} */
  const began = ({ when, run, session }) => (run ? h("a", { href: to("", { run, session }) }, when) : when);
  return section(
    name,
    h("span.faint", {}, running && badge("running"), ` ${when}`),
    backoff && h("p.banner.bad", {}, worded(backoff)),
    rows.length === 0
      ? empty(worded(`It has not run yet. Try \`dualloop task run ${name.replace(/^-/, "-- -")}\`.`))
      : table(`Executions of ${name}`, rows, (row) => `${row.when} ${row.run} ${row.session}`, [
          ["Began", began, "when"],
          ["Outcome", (row) => badge(row.outcome ?? "missed")],
          ["Summary", (row) => h("p.text", {}, worded(row.summary)), "wide"],
          ["Cost", (row) => row.price, "figure extra"],
        ]),
  );
}
