// The plan as a graph: a wave to a column, coloured by state.

import { h } from "./dom.js";
import { look, section } from "./parts.js";
import { to } from "./route.js";
import { redraw } from "./store.js";

/** Above this many packets, each is a dot, and only the focused one's edges are drawn. */
const MOST_NAMED = 60;
const NAMED = { width: 44, height: 30, gap: 8, waveGap: 52, fewestRows: 8, letter: 7.6 };
const DOTTED = { width: 13, height: 13, gap: 3, waveGap: 18, fewestRows: 6, letter: 0 };
const MARGIN = 14;
/** The minimum width of a band. A narrower screen scrolls, so that a long chain stays compact. */
const NARROWEST_BAND = 600;

/** @typedef {{ x: number, y: number }} Point */
/** @typedef {{ size: typeof NAMED, points: Point[], order: number[], width: number, height: number }} Layout */

/** The packet under the pointer or the keyboard. */
let inFocus = -1;
/** The cached drawing, so that a thousand dots are not rebuilt at each clock tick. */
let drawn = {
  page: /** @type {RunPage | null} */ (null),
  room: 0,
  layout: arrange([], [], 0),
  boxes: h("g"),
};

/** @type {(page: RunPage) => Child} */
export function graphSection(page) {
  const room = Math.min(innerWidth, 1180) - 80;
  if (drawn.page !== page || drawn.room !== room) {
    const layout = arrange(page.graph, page.status.packets, room);
    drawn = { page, room, layout, boxes: boxes(page.status.packets, layout) };
  }
  const { layout } = drawn;
  const all = page.graph.flatMap(({ after, behind }, end) => [
    ...after.map((start) => ({ start, end, kind: "after" })),
    ...behind.map((start) => ({ start, end, kind: "behind" })),
  ]);
  const lit = all.filter(({ start, end }) => start === inFocus || end === inFocus);
  /** @type {(edges: typeof all, style: string) => Tag[]} */
  const paths = (edges, style) =>
    ["after", "behind"].map((kind) => {
      const curves = edges
        .filter((edge) => edge.kind === kind)
        .map(({ start, end }) => curve(layout, start, end));
      return h("path.edge", { key: kind + style, class: `${kind} ${style}`, d: curves.join("") });
    });
  const packet = page.status.packets[inFocus];
  const hint = all.length > 0 && "Solid: comes after. Dotted: shares files.";
  const { width, height, size } = layout;
  const svg = h("svg", { width, height }, size.letter > 0 && paths(all, ""), drawn.boxes, paths(lit, "lit"));
  return (
    page.graph.length > 0 &&
    section(
      "Plan",
      h("span.faint.clipped", {}, packet ? describe(packet) : hint),
      h("div.card.chart.graph", {}, svg),
    )
  );
}

/** @type {(graph: Vertex[], packets: PacketView[], room: number) => Layout} */
function arrange(graph, packets, room) {
  // A box is as wide as the longest id, since ids may differ anywhere.
  const letters = packets.reduce((most, { id }) => Math.max(most, id.length), 8);
  const size = graph.length > MOST_NAMED ? DOTTED : { ...NAMED, width: NAMED.width + NAMED.letter * letters };
  const [across, down] = [size.width + size.gap, size.height + size.gap];
  /** @type {number[][]} */
  const waves = [];
  for (const [index, { wave }] of graph.entries()) {
    waves[wave] ??= [];
    waves[wave].push(index);
  }
  // A wave that is too tall wraps to the next column. Rows are added until all fits, if it can.
  const tallest = Math.max(0, ...waves.map((wave) => wave.length));
  let rows = Math.min(tallest, size.fewestRows);
  /** A wave's width, with the gap after it. @type {(wave: number[]) => number} */
  const widthOf = (wave) => Math.ceil(wave.length / rows) * across + size.waveGap - size.gap;
  const fits = () => waves.reduce((sum, wave) => sum + widthOf(wave), -size.waveGap) <= room;
  while (rows < Math.min(tallest, 4 * size.fewestRows) && !fits()) rows += 1;

  /** @type {Point[]} */
  const points = [];
  /** @type {(index: number) => number} */
  const pull = (index) => {
    const earlier = [...(graph[index]?.after ?? []), ...(graph[index]?.behind ?? [])];
    return earlier.reduce((sum, it) => sum + (points[it]?.y ?? 0) / earlier.length, 0);
  };
  let [top, width] = [MARGIN, 0];
  for (const band of bands(waves, widthOf, size === DOTTED ? Math.max(room, NARROWEST_BAND) : Infinity)) {
    const bandRows = Math.min(rows, Math.max(...band.map((wave) => wave.length)));
    let left = MARGIN;
    for (const wave of band) {
      // Place each packet near its dependencies, so that fewer edges cross.
      wave.sort((a, b) => pull(a) - pull(b));
      const first = top + (Math.max(0, bandRows - wave.length) * down) / 2;
      for (const [place, index] of wave.entries()) {
        points[index] = { x: left + Math.floor(place / rows) * across, y: first + (place % rows) * down };
      }
      left += widthOf(wave);
    }
    width = Math.max(width, left - size.waveGap + MARGIN);
    top += bandRows * down - size.gap + MARGIN;
  }
  return { size, points, order: waves.flat(), width, height: top };
}

/**
 * Wraps the waves into bands that fit the width, like words into lines.
 * @type {(waves: number[][], widthOf: (wave: number[]) => number, room: number) => number[][][]}
 */
function bands(waves, widthOf, room) {
  /** @type {number[][][]} */
  const bands = [];
  let used = 0;
  for (const wave of waves) {
    used += widthOf(wave);
    if (bands.length === 0 || used > room + DOTTED.waveGap) {
      bands.push([]);
      used = widthOf(wave);
    }
    bands.at(-1)?.push(wave);
  }
  return bands;
}

/** @type {(packets: PacketView[], layout: Layout) => Tag} */
function boxes(packets, { size, points, order }) {
  const { width, height, letter } = size;
  const links = order.map((index, place) => {
    const [packet, point] = [packets[index], points[index]];
    if (!packet || !point) return null;
    const { id, state } = packet;
    const { tone, mark } = look(state);
    const props = { key: id, class: `${tone} ${state}`, href: to("packet", { id }), "data-index": index };
    return h(
      "a",
      { ...props, tabindex: place === 0 ? 0 : -1, "aria-label": describe(packet) },
      h("rect", { ...point, width, height, rx: letter ? 7 : 3 }),
      letter > 0 && h("text", { x: point.x + 10, y: point.y + 19 }, h("tspan", {}, mark), ` ${id}`),
    );
  });
  const listeners = { onpointerover: attend, onpointerleave: attend, onfocusin: attend, onfocusout: attend };
  return h("g", { class: letter ? "named" : "dotted", tabindex: -1, ...listeners }, links);
}

/** @type {Listener} */
function attend({ type, target }) {
  const link = target instanceof Element && !/leave|out/.test(type) ? target.closest("a") : null;
  inFocus = Number(link?.dataset.index ?? -1);
  redraw();
}

/** @type {(packet: PacketView) => string} */
function describe({ id, state, title }) {
  return `${id}, ${state.replaceAll("_", " ")}: ${title}`;
}

/** @type {(layout: Layout, start: number, end: number) => string} */
function curve({ size, points }, start, end) {
  const [from, until] = [points[start], points[end]];
  if (!from || !until) return "";
  const [x1, y1, x2, y2] = [
    from.x + size.width,
    from.y + size.height / 2,
    until.x,
    until.y + size.height / 2,
  ];
  const bend = x2 - Math.min(x2 - x1, size.waveGap) / 2;
  return `M${x1} ${y1}H${2 * bend - x2}C${bend} ${y1} ${bend} ${y2} ${x2} ${y2}`;
}
