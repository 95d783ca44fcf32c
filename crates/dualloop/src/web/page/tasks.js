// Scheduled tasks, and their latest executions.

import { h } from "./dom.js";
import { date, dollars, joined } from "./format.js";
import { badge, empty, once, section, table, title, worded } from "./parts.js";
import { to } from "./route.js";
import { ask } from "./store.js";

/** @type {() => Child} */
export function tasksPage() {
  const list = once(ask("tasks"), ({ tasks, has_daemon }) => {
    if (tasks.length === 0)
      return empty(worded("There are none. Define one under `[tasks.NAME]` in dualloop.toml."));
    const isUnkept = !has_daemon && tasks.some((task) => task.schedule);
    const warning = "No daemon is running here. `dualloop daemon` keeps these schedules.";
    return [isUnkept && h("p.banner.ask", {}, worded(warning)), tasks.map(taskSection)];
  });
  return [title("Scheduled tasks"), list];
}

/** @type {(task: TaskRecord) => Tag} */
function taskSection({ name, schedule, timezone, next, running, backoff, executions }) {
  const when = joined(schedule ?? "no schedule", schedule && timezone, next && `next ${date(next)}`);
  const pause =
    backoff &&
    `It has failed ${backoff.failures} times in a row, so it is skipped until ${date(backoff.until)}.`;
  return section(
    name,
    h("span.faint", {}, running && badge("running"), ` ${when}`),
    pause && h("p.banner.bad", {}, pause),
    executions.length === 0
      ? empty(worded(`It has not run yet. Try \`dualloop task run ${name.replace(/^-/, "-- -")}\`.`))
      : table(`Executions of ${name}`, executions, (it) => it.started, [
          [
            "Began",
            ({ started, run }) => (run ? h("a", { href: to("", { run }) }, date(started)) : date(started)),
            "when",
          ],
          ["Outcome", (it) => badge(it.outcome)],
          ["Summary", (it) => h("p.brief", {}, it.summary), "wide"],
          ["Cost", (it) => it.cost_usd !== null && dollars(it.cost_usd), "figure extra"],
        ]),
  );
}
