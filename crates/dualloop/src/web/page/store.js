// A cache of server data. A view asks for data as it draws, gets what is cached, and is redrawn
// when more arrives. An entry that no view asks for any more is dropped.

import { encode, get, Refusal, readLog, steer } from "./api.js";

/** The minimum time between polls. A busy run changes faster than anyone can read. */
const CALM_MS = 300;
const LONGEST_RETRY_MS = 30_000;
/** A success is shown only briefly, since the run soon outdates what it says. */
const SUCCESS_SHOWN_MS = 8_000;
const MOST_STEPS = 3_000;

/**
 * @typedef {object} Entry
 * @property {unknown} [value]
 * @property {string} [error]
 * @property {string} [version] The version that it was last fetched for.
 * @property {AbortController} [fetching]
 * @property {boolean} [isWanted]
 */

/** @type {Map<string, Entry>} */
const entries = new Map();
/** @type {ChangeStamp} */
let stamp = { records: "", activity: "" };
let presses = 0;
let draw = () => {};
let isDrawDue = false;

export const link = {
  /** @type {"opening" | "live" | "lost" | "locked"} */
  state: "opening",
  /** The buttons that have been pressed, and have had no answer yet. */
  pressed: new Set(/** @type {string[]} */ ([])),
  /** @type {Outcome | null} */
  outcome: null,
};

export function redraw() {
  if (isDrawDue) return;
  isDrawDue = true;
  setTimeout(() => {
    isDrawDue = false;
    draw();
    for (const [key, entry] of entries) {
      if (!entry.isWanted) {
        entry.fetching?.abort();
        entries.delete(key);
      }
      entry.isWanted = false;
    }
  });
}

/**
 * Draws the page, and long-polls to redraw it at each change, for as long as the token is valid.
 * @param {() => void} drawPage
 */
export async function follow(drawPage) {
  draw = drawPage;
  let pause = CALM_MS;
  while (link.state !== "locked") {
    try {
      stamp = await get("stamp", link.state === "live" ? { ...stamp } : {});
      if (link.state === "lost") presses += 1;
      [link.state, pause] = ["live", CALM_MS];
    } catch (error) {
      link.state = error instanceof Refusal && error.status === 401 ? "locked" : "lost";
      pause = Math.min(2 * pause, LONGEST_RETRY_MS);
    }
    redraw();
    await new Promise((wake) => setTimeout(wake, pause));
  }
}

/** A cache version that changes whenever the records may have. */
export function recordsVersion() {
  return `${stamp.records} ${presses}`;
}

/** A cache version that also changes with the slots' activity. */
export function activityVersion() {
  return `${recordsVersion()} ${stamp.activity}`;
}

/**
 * @template {keyof Routes} Route
 * @param {Route} route
 * @param {Query} [query]
 * @param {string} [version] It is fetched again when this changes.
 * @returns {{ value?: Routes[Route], error?: string }}
 */
export function ask(route, query = {}, version = recordsVersion()) {
  const entry = want(route + encode(query), version, async (entry) => {
    entry.value = await get(route, query);
  });
  return /** @type {{ value?: Routes[Route] }} */ (entry);
}

/** @type {(call: Query, version: string) => { value?: NumberedStep[], error?: string }} */
export function askForLog(call, version) {
  const entry = want(`log${encode(call)}`, version, async (entry, signal) => {
    /** @type {NumberedStep[]} */
    let steps = [];
    await readLog(call, signal, (more) => {
      const first = (steps.at(-1)?.number ?? -1) + 1;
      steps = [...steps, ...more.map((step, place) => ({ ...step, number: first + place }))].slice(
        -MOST_STEPS,
      );
      entry.value = steps;
      redraw();
    });
    entry.value = steps;
  });
  return /** @type {{ value?: NumberedStep[] }} */ (entry);
}

/** @type {(key: string, version: string, load: (entry: Entry, signal: AbortSignal) => Promise<void>) => Entry} */
function want(key, version, load) {
  const entry = entries.get(key) ?? {};
  entries.set(key, entry);
  entry.isWanted = true;
  if (link.state === "live" && entry.version !== version && !entry.fetching) {
    entry.version = version;
    entry.fetching = new AbortController();
    load(entry, entry.fetching.signal)
      .then(() => undefined, messageOf)
      .then((error) => {
        Object.assign(entry, { error, fetching: undefined });
        redraw();
      });
  }
  return entry;
}

/**
 * Runs a button's command, and returns whether it succeeded.
 * @param {string} name Identifies the button.
 * @param {Button} button
 */
export async function press(name, button) {
  if (link.pressed.has(name)) return false;
  link.pressed.add(name);
  link.outcome = null;
  redraw();
  const outcome = await steer(button).catch((error) => ({ ok: false, message: messageOf(error) }));
  link.outcome = outcome.message ? outcome : null;
  link.pressed.delete(name);
  presses += 1;
  redraw();
  if (outcome.ok) setTimeout(() => link.outcome === outcome && dismiss(), SUCCESS_SHOWN_MS);
  return outcome.ok;
}

export function dismiss() {
  link.outcome = null;
  redraw();
}

/** @type {(error: unknown) => string} */
function messageOf(error) {
  return error instanceof Refusal ? error.message : "The dashboard cannot be reached.";
}
