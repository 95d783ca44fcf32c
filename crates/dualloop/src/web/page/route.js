// The current page, kept in the URL so that Back and reloading work.

import { encode } from "./api.js";

export function here() {
  const [path = "", search] = location.hash.replace(/^#\/?/, "").split("?");
  const query = new URLSearchParams(search);
  return {
    page: path,
    /** The run's id. Without one, the page follows the latest run. */
    run: query.get("run"),
    /** For an execution of a task, its session in that run. */
    session: query.get("session"),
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
  const { run, session } = here();
  return `#/${page}${encode({ ...("run" in query ? {} : { run, session }), ...query })}`;
}

/** Names that run to the server. @type {(run: string) => Query} */
export function named(run) {
  return { run, session: here().session };
}

/** @type {(call: Timing) => string} */
export function callKey(call) {
  return `${call.number}-${call.label}`;
}
