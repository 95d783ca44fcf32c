// Requests to the server, with the token.

const TOKEN = "token";

/** An error response from the server. */
export class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/**
 * Moves the token out of the address, where history and screenshots would keep it. One that the
 * server refuses stays in this tab, so that it locks no other out.
 */
export async function takeToken() {
  const given = new URLSearchParams(location.hash.slice(1));
  const [token, key] = [given.get("token"), given.get("key")];
  if (!token && !key) return false;
  history.replaceState(null, "", "#/");
  const tried = await (token
    ? fetch("/api/page/stamp", { headers: bearing(token) })
    : fetch("/api/page/token", { method: "POST", headers: bearing(key) }));
  if (tried.ok) {
    sessionStorage.removeItem(TOKEN);
    localStorage.setItem(TOKEN, token ?? (await tried.json()));
  } else if (token) {
    sessionStorage.setItem(TOKEN, token);
  }
  return true;
}

/** @type {(query: Query) => string} */
export function encode(query) {
  const given = Object.entries(query).filter(([, value]) => value !== null && value !== undefined);
  const text = new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
  return text && `?${text}`;
}

/** @type {<Route extends keyof Routes>(route: Route, query: Query) => Promise<Routes[Route]>} */
export async function get(route, query) {
  return (await send(route + encode(query), {})).json();
}

/** @type {(button: Button) => Promise<Outcome>} */
export async function steer(button) {
  return (await send("steer", { method: "POST", body: JSON.stringify(button) })).json();
}

/** @type {(call: Query, signal: AbortSignal, take: (steps: LogStep[]) => void) => Promise<void>} */
export async function readLog(call, signal, take) {
  const { body } = await send(`log${encode(call)}`, { signal });
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let chunk = await reader?.read(); chunk?.value; chunk = await reader?.read()) {
    const lines = (unfinished + chunk.value).split("\n");
    unfinished = lines.pop() ?? "";
    take(lines.map((line) => JSON.parse(line)));
  }
}

/** @type {(path: string, options: RequestInit) => Promise<Response>} */
async function send(path, options) {
  const token = sessionStorage.getItem(TOKEN) ?? localStorage.getItem(TOKEN);
  const headers = { ...bearing(token), "Content-Type": "application/json" };
  const response = await fetch(`/api/page/${path}`, { ...options, headers });
  if (response.ok) return response;
  const said = await response.json().catch(() => ({ error: response.statusText }));
  throw new Refusal(response.status, said.error);
}

/** @type {(secret: string | null) => Record<string, string>} */
function bearing(secret) {
  return { Authorization: `Bearer ${encodeURIComponent(secret ?? "")}` };
}
