// The lessons page: lessons, and escalated friction.

import { badge, empty, once, section, table, title, worded } from "./parts.js";
import { ask } from "./store.js";

/** @type {(run: RunPage | undefined) => Child} */
export function lessonsPage(run) {
  const escalations = run?.status.escalations ?? [];
  const lists = once(ask("lessons"), (lessons) => {
    if (lessons.length === 0)
      return empty(worded("There are none. Workers give them, and so does `dualloop lessons add`."));
    return [...Map.groupBy(lessons, (lesson) => lesson.task ?? "The project")].map(([owner, own]) =>
      section(
        owner,
        null,
        table(`Lessons of ${owner}`, own, (lesson) => lesson.id, [
          ["Lesson", (lesson) => lesson.text, "wide"],
          ["Given", (lesson) => (lesson.count > 0 ? `${lesson.count}×` : "by hand"), "figure"],
          ["Standing", ({ state, commit }) => badge(state, commit ? "committed" : state)],
          ["Id", (lesson) => lesson.id, "extra faint id"],
        ]),
      ),
    );
  });
  const friction = table("Escalated friction", escalations, (it) => it.id, [
    ["Friction", (it) => it.friction, "wide"],
    ["Met", (it) => `${it.count}×`, "figure"],
    ["Id", (it) => it.id, "extra faint id"],
  ]);
  return [title("Lessons"), lists, escalations.length > 0 && section("Escalated friction", null, friction)];
}
