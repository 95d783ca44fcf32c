// The layout shared by every page.

import { costPage } from "./cost.js";
import { h } from "./dom.js";
import { joined } from "./format.js";
import { historyPage } from "./history.js";
import { lessonsPage } from "./lessons.js";
import { packetPage } from "./packet.js";
import { empty, once, title, worded } from "./parts.js";
import { reviewPage } from "./review.js";
import { here, to } from "./route.js";
import { runPage } from "./run.js";
import { dismiss, link, redraw } from "./store.js";
import { tasksPage } from "./tasks.js";

const TABS = [
  { page: "", words: "Run" },
  { page: "review", words: "Review" },
  { page: "cost", words: "Cost" },
  { page: "runs", words: "Past runs" },
  { page: "tasks", words: "Tasks" },
  { page: "lessons", words: "Lessons" },
];
/** @type {Record<string, string>} */
const KEYS = {
  "": "`/` find a packet",
  packet: "`j` `k` next and previous packet · `Esc` back",
  review: "`j` `k` next and previous packet",
};
const THEMES = ["auto", "light", "dark"];

/** @type {(asked: { value?: RunPage, error?: string }) => Child[]} */
export function frame(asked) {
  const theme = localStorage.getItem("theme") ?? "auto";
  document.documentElement.dataset.theme = theme;
  if (link.state === "locked") {
    const advice = "Open the address that `dualloop ui` printed. It has a new token each time it starts.";
    return [h("main", {}, title("This page has no valid token"), empty(worded(advice)))];
  }
  const { page, run } = here();
  const lost = "The dashboard has stopped, so this is out of date. Start it with `dualloop ui`.";
  return [
    bar(asked.value, theme),
    link.state === "lost" && h("p.banner.ask", { key: "lost", role: "alert" }, worded(lost)),
    run && h("p.banner", { key: "past" }, `This is run ${run}. `, h("a", { href: "#/" }, "Go to the latest")),
    h("main", { key: page, class: page === "review" && "broad" }, content(page, asked)),
    h("footer", {}, worded(joined("`1`–`6` pages", KEYS[page]))),
    h("div.outcome", { role: "status" }, link.outcome && outcome(link.outcome)),
  ];
}

/** @type {(page: string, asked: { value?: RunPage, error?: string }) => Child} */
function content(page, asked) {
  if (page === "runs") return historyPage();
  if (page === "tasks") return tasksPage();
  if (page === "lessons") return lessonsPage();
  return once(asked, { cost: costPage, packet: packetPage, review: reviewPage }[page] ?? runPage);
}

/** @type {(run: RunPage | undefined, theme: string) => Tag} */
function bar(run, theme) {
  const current = TABS.find(({ page }) => page === here().page) ?? TABS[0];
  const needs = run?.needs.length ?? 0;
  const tabs = TABS.map((tab) => {
    const isOfTheRun = ["", "review", "cost"].includes(tab.page);
    return h(
      "a",
      { href: isOfTheRun ? to(tab.page) : `#/${tab.page}`, "aria-current": tab === current && "page" },
      tab.words,
      tab.page === "" && needs > 0 && h("span.count", { "aria-label": `${needs} for you` }, needs),
    );
  });
  const onclick = () => {
    localStorage.setItem("theme", THEMES[(THEMES.indexOf(theme) + 1) % THEMES.length] ?? "auto");
    redraw();
  };
  return h(
    "header.bar",
    {},
    h("span.brand", {}, h("img", { src: "/icon.svg", alt: "" }), "dualloop", h("span", {}, run?.project)),
    h("nav", { "aria-label": "Pages" }, tabs),
    h("button.quiet", { type: "button", onclick }, `Theme: ${theme}`),
  );
}

/** @type {(outcome: Outcome) => Tag} */
function outcome({ ok, message }) {
  return h(
    "div.card",
    { class: ok ? "good" : "bad" },
    h("p.text", {}, worded(message)),
    h("button.quiet", { type: "button", onclick: dismiss }, "Dismiss"),
  );
}
