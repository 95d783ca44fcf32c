// Who had which slot when: a lane for each slot, and a bar for each call.

import { h } from "./dom.js";
import { callName, clock, duration, joined, slotName } from "./format.js";
import { look, moreButton, section, shownOf } from "./parts.js";
import { callKey, to } from "./route.js";

/** Idle periods longer than this, such as a night before `resume`, are cut out. */
const LONGEST_LULL_MS = 30_000;
/** During a run the scale grows by this factor at a time, because each change lays out every bar again. */
const SCALE_STEP = 1.1;
const TICKS = [0, 0.25, 0.5, 0.75, 1];

/** @typedef {{ span: Span, start: number, handedIn: number, end: number }} Bar */
/** @typedef {{ start: number, end: number, before: number }} Stretch */

/** Bars that have ended, placed in milliseconds. Only the scale changes as time goes on. */
let drawn = { page: /** @type {RunPage | null} */ (null), tags: new Map(/** @type {[Span, Tag][]} */ ([])) };

/** @type {(page: RunPage) => Child} */
export function timelineSection(page) {
  const isRunning = page.status.state === "running";
  const now = isRunning ? Date.now() : Date.parse(page.times[1] ?? "");
  const bars = page.timeline.map((span) => measure(span, now));
  const stretches = busyStretches(bars);
  const last = stretches.at(-1);
  if (!last) return null;
  const total = Math.max(1, last.before + last.end - last.start);
  const scale = isRunning ? SCALE_STEP ** Math.ceil(Math.log(total) / Math.log(SCALE_STEP)) : total;
  if (drawn.page !== page) drawn = { page, tags: new Map() };

  const lanes = [...Map.groupBy(bars, ({ span }) => slotName(span.slot))];
  lanes.sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true }));
  const shown = lanes.slice(0, shownOf("lanes", 16));
  const rows = shown.map(([name, bars], lane) => {
    const tags = bars.map((bar, place) => {
      const tag = drawn.tags.get(bar.span) ?? draw(bar, stretches, lane + place === 0);
      if (bar.end < now) drawn.tags.set(bar.span, tag);
      return tag;
    });
    return h("div.lane", { key: name }, h("span.faint.clipped", {}, name), h("div", {}, tags));
  });
  const breaks = stretches.slice(1).map(({ before }) => h("i.break", { "--start": before }));
  const ticks = TICKS.map((share) => h("span", {}, clock(timeAt(stretches, share * scale))));
  return section(
    "Timeline",
    h("span.faint.clipped", {}, joined(`${duration(total)} of work`, "the pale end of a bar is its checks")),
    h(
      "div.card.chart.timeline",
      { "--scale": scale },
      h("div.lanes", {}, rows, h("div.breaks", {}, breaks)),
      h("div.ticks.faint", {}, ticks),
      lanes.length > shown.length &&
        moreButton("lanes", `Show more of the other ${lanes.length - shown.length} slots`),
    ),
  );
}

/** @type {(span: Span, now: number) => Bar} */
function measure(span, now) {
  const start = Date.parse(span.started);
  const handedIn = Math.max(start, span.ended ? Date.parse(span.ended) : now);
  const end = span.judged ? Date.parse(span.judged) : span.fate === "checking" ? now : handedIn;
  return { span, start, handedIn, end: Math.max(handedIn, end) };
}

/**
 * Merges the bars, which are sorted by start time, into busy periods.
 * @type {(bars: Bar[]) => Stretch[]}
 */
function busyStretches(bars) {
  /** @type {Stretch[]} */
  const stretches = [];
  for (const { start, end } of bars) {
    const last = stretches.at(-1);
    if (last && start <= last.end + LONGEST_LULL_MS) last.end = Math.max(last.end, end);
    else stretches.push({ start, end, before: last ? last.before + last.end - last.start : 0 });
  }
  return stretches;
}

/** @type {(stretches: Stretch[], offset: number) => number} */
function timeAt(stretches, offset) {
  const stretch = stretches.findLast(({ before }) => before <= offset);
  return stretch ? stretch.start + offset - stretch.before : 0;
}

/** @type {(bar: Bar, stretches: Stretch[], isFirst: boolean) => Tag} */
function draw({ span, start, handedIn, end }, stretches, isFirst) {
  const stretch = stretches.findLast((it) => it.start <= start);
  const { tone, mark } = look(span.fate);
  const words = joined(span.packet, callName(span), span.fate, duration(end - start));
  return h(
    "a",
    {
      key: callKey(span),
      class: tone,
      href: to("packet", { id: span.packet, call: callKey(span) }),
      title: words,
      "aria-label": words,
      tabindex: isFirst ? 0 : -1,
      "--start": stretch ? stretch.before + start - stretch.start : 0,
      "--length": end - start,
      "--worked": `${Math.round((100 * (handedIn - start)) / Math.max(1, end - start))}%`,
    },
    `${mark} ${span.review ? "review of " : ""}${span.packet}`,
  );
}
