// The current page, kept in the URL so that Back and reloading work.

import { encode } from "./api.js";

export function here() {
  const [path = "", search] = location.hash.replace(/^#\/?/, "").split("?");
  const query = new URLSearchParams(search);
  return {
    page: path,
    /** The run's id. Without one, the page follows the latest run. */
    run: query.get("run"),
    id: query.get("id"),
    call: query.get("call"),
    part: query.get("part"),
  };
}

/**
 * The address of that page, within the current run unless the query names another.
 * @type {(page: string, query?: Query) => string}
 */
export function to(page, query = {}) {
  return `#/${page}${encode({ run: here().run, ...query })}`;
}

/** @type {(call: Timing) => string} */
export function callKey(call) {
  return `${call.number}-${call.label}`;
}
