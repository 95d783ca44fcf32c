// The lessons page: what agents have learnt, and the friction that keeps coming back.

import { h } from "./dom.js";
import { badge, commandButton, empty, once, quoted, section, table, title, worded } from "./parts.js";
import { ask } from "./store.js";

const MEANINGS = {
  lessons:
    "Hints that workers leave for later ones, who are all told them. A tentative lesson becomes established " +
    "when more runs give it, and is then committed to the guidance file or the task's skill. Drop one that is " +
    "wrong, and it never comes back.",
  friction:
    "What has slowed workers down again and again. Resolve it once you have removed its cause, and it counts afresh.",
  improve:
    "The planner proposes one change to the guidance, and past packets are replayed with and without it. " +
    "That calls paid agents, within the `budget` setting or else $5. Nothing changes until you keep it.",
};

export function lessonsPage() {
  const content = once(ask("lessons"), ({ lessons, escalations, proposal }) => [
    escalations.length > 0 && friction(escalations),
    (escalations.length > 0 || proposal) && improve(proposal),
    lessons.length === 0
      ? empty(worded("There are no lessons. Workers give them, and so does `dualloop lessons add`."))
      : [...Map.groupBy(lessons, (lesson) => lesson.task ?? "The project")].map(([owner, own]) =>
          list(owner, own),
        ),
  ]);
  return [h("div.heading", {}, title("Lessons"), h("p.faint", {}, MEANINGS.lessons)), content];
}

/** @type {(owner: string, lessons: Lesson[]) => Tag} */
function list(owner, lessons) {
  const rows = table(`Lessons of ${owner}`, lessons, (lesson) => lesson.id, [
    ["Lesson", (lesson) => worded(lesson.text), "wide"],
    ["Given", (lesson) => (lesson.count > 0 ? `${lesson.count}×` : "by you"), "figure extra"],
    ["Standing", ({ state, commit }) => badge(state, commit ? "committed" : state)],
    ["Id", (lesson) => lesson.id, "extra faint id"],
    ["", ({ id }) => commandButton("Drop", `drop ${id}`, { command: "drop_lesson", id })],
  ]);
  return section(owner, null, rows);
}

/** @type {(escalations: Escalation[]) => Tag} */
function friction(escalations) {
  const rows = table("Escalated friction", escalations, (it) => it.id, [
    ["Friction", (it) => worded(it.friction), "wide"],
    ["Met", (it) => `${it.count}×`, "figure"],
    ["Id", (it) => it.id, "extra faint id"],
    ["", ({ id }) => commandButton("Resolve", `resolve ${id}`, { command: "resolve", id })],
  ]);
  return section("Escalated friction", null, h("p.faint", {}, MEANINGS.friction), rows);
}

/** @type {(proposal: string | null) => Tag} */
function improve(proposal) {
  const buttons = [
    proposal && commandButton("Keep this change", "improve", { command: "improve", keep: true }, "primary"),
    commandButton(proposal ? "Propose another" : "Propose a change", "improve", {
      command: "improve",
      keep: false,
    }),
  ];
  const content = [
    h("p.faint", {}, worded(MEANINGS.improve)),
    proposal && quoted(proposal),
    h("div.row", {}, buttons),
  ];
  return section("Improve the guidance", null, h("div.card.padded", {}, content));
}
