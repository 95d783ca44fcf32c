// Formats times, counts and names. Money comes from the server, in words.

const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });
const CALENDAR = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const COMPACT = new Intl.NumberFormat("en", { notation: "compact" });

/** @type {(usage: Priced) => string} */
export function tokens({ input_tokens, output_tokens }) {
  if (input_tokens + output_tokens === 0) return "";
  return `${COMPACT.format(input_tokens)} in, ${COMPACT.format(output_tokens)} out`;
}

/** @type {(milliseconds: number) => string} */
export function duration(milliseconds) {
  const seconds = Math.max(0, Math.floor(milliseconds / 1000));
  const minutes = Math.floor(seconds / 60);
  if (minutes === 0) return `${seconds}s`;
  return minutes < 60 ? `${minutes}m${seconds % 60}s` : `${Math.floor(minutes / 60)}h${minutes % 60}m`;
}

/**
 * The duration between two times, or up to now if there is no end.
 * @type {(from: string, until?: string | null) => string}
 */
export function between(from, until) {
  return duration((until ? Date.parse(until) : Date.now()) - Date.parse(from));
}

/** @type {(time: number) => string} */
export function clock(time) {
  return CLOCK.format(time);
}

/** @type {(time: string | null) => string} */
export function date(time) {
  return time ? CALENDAR.format(Date.parse(time)) : "";
}

/** @type {(number: number, noun: string) => string} */
export function count(number, noun) {
  return `${number} ${noun}${number === 1 ? "" : "s"}`;
}

/** @type {(slot: SlotId) => string} */
export function slotName({ node, number }) {
  return `${node ?? "slot"} ${number}`;
}

/** @type {(call: Timing) => string} */
export function callName({ review, attempt }) {
  return `${review ? "Review of attempt" : "Attempt"} ${attempt}`;
}

/**
 * Joins the non-empty facts on one line.
 * @type {(...facts: (string | false | null | undefined)[]) => string}
 */
export function joined(...facts) {
  return facts.filter(Boolean).join(" · ");
}
