import { takeToken } from "./api.js";
import { render } from "./dom.js";
import { frame } from "./frame.js";
import { onKey } from "./keys.js";
import { here } from "./route.js";
import { ask, follow, link, redraw } from "./store.js";

/** @type {number | undefined} */
let nextSecond;
/** @type {string | undefined} */
let lastPlace;
/** The run page's scroll position when a packet's page was opened. */
let leftAt = 0;

function draw() {
  const { page, run, session, id } = here();
  const asked = ask("run", { run, session });
  if (page === "packet" && document.querySelector("main .graph")) leftAt = scrollY;
  else if (page !== "packet" && page !== "") leftAt = 0;
  render(document.body, frame(asked));

  const { needs = [], status, project } = asked.value ?? {};
  const news = needs.length > 0 ? `(${needs.length}) ` : "";
  document.title = `${news}${[asked.value?.heading?.standing, project, "dualloop"].filter(Boolean).join(" · ")}`;

  // Move the keyboard focus to a new page's heading.
  const [place, heading] = [`${page} ${run} ${id}`, document.querySelector("h1")];
  if (heading && place !== lastPlace) {
    if (lastPlace) heading.focus({ preventScroll: true });
    scrollTo(0, page === "" ? leftAt : 0);
    if (page === "") leftAt = 0;
    lastPlace = place;
  }

  // The only timer. It redraws the clocks, only while a run is live and the page is visible.
  clearTimeout(nextSecond);
  if (status?.state === "running" && link.state === "live" && !document.hidden) {
    nextSecond = setTimeout(redraw, 1000);
  }
}

history.scrollRestoration = "manual";
await takeToken();
addEventListener("hashchange", async () => ((await takeToken()) ? location.reload() : redraw()));
addEventListener("keydown", onKey);
addEventListener("resize", redraw);
document.addEventListener("visibilitychange", redraw);
await follow(draw);
