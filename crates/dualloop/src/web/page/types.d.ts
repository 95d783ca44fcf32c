// What the server sends. Each of these mirrors the Rust type of the same name.

type RunState = "running" | "done" | "failed" | "waiting" | "stopped";
type PacketState =
  | "queued"
  | "implementing"
  | "pending_review"
  | "integrating"
  | "awaiting_input"
  | "done"
  | "failed"
  | "skipped";
type Fate = "working" | "checking" | "passed" | "rejected" | "asked" | "cut";

interface Usage {
  input_tokens: number;
  output_tokens: number;
  cost_usd: number | null;
  unpriced_calls: number;
}

interface SlotId {
  node: string | null;
  number: number;
}

interface PacketView extends Usage {
  id: string;
  title: string;
  state: PacketState;
  attempts: number;
  dispatches: number;
  commit: string | null;
  reason: string | null;
  replaced_by: string[];
  agent: string | null;
}

interface Spending extends Usage {
  agent: string;
  packets: number;
  landed: number;
  first_try: number;
}

interface ActionView {
  id: string;
  name: string;
  state: "pending" | "done" | "failed" | "rejected";
  reason: string | null;
  requested_by: string;
  output: string | null;
}

interface RunView extends Usage {
  run: string | null;
  state: RunState | null;
  reason: string | null;
  packets: PacketView[];
  models: Spending[];
  nodes: { name: string; slots: number; labels: string[]; agents: string[]; draining: boolean }[];
  notices: string[];
  next: { command: string; purpose: string }[];
  actions: ActionView[];
  escalations: { id: string; friction: string; count: number }[];
}

interface Needs {
  files: string[];
  allow: string[];
}

type Need =
  | {
      kind: "question";
      run: string;
      task: string | null;
      packet: string;
      dispatch: number;
      question: string;
      grant: Needs;
      unchanged: boolean;
    }
  | { kind: "failure"; packet: string; reason: string }
  | { kind: "obstacle"; packets: string[]; reason: string }
  | { kind: "resume"; reason: string | null; spent_usd: number | null }
  | {
      kind: "action";
      id: string;
      name: string;
      requested_by: string;
      command: string | null;
      input: string[];
      obstacle: string | null;
    }
  | { kind: "failed_task"; task: string; summary: string; run: string | null };

interface Vertex {
  wave: number;
  after: number[];
  behind: number[];
}

interface Timing {
  number: number;
  label: string;
  attempt: number;
  review: boolean;
  slot: SlotId;
  started: string;
  ended: string | null;
  judged: string | null;
  fate: Fate;
}

interface Span extends Timing {
  packet: string;
}

interface RunPage {
  project: string;
  status: RunView;
  subject: string;
  headline: string;
  times: [string | null, string | null];
  needs: Need[];
  graph: Vertex[];
  timeline: Span[];
}

interface Bulletin {
  slots: { slot: SlotId; packet: string; attempt: number; started: string; doing: string; usage: Usage }[];
  clean: string | null;
  usage: Usage;
}

interface Finding {
  gate: string;
  severity: "MINOR" | "MODERATE" | "CRITICAL";
  message: string;
  evidence?: string;
}

interface Call extends Timing {
  is_earlier: boolean;
  agent: string;
  account: string;
  summary: string | null;
  usage: Usage;
  findings: Finding[];
  checks: { command: string; verdict: "passed" | "flaky" | "already_failing" | "failed" }[];
  notes: string[];
}

interface PacketHistory {
  view: PacketView;
  packet: { task: string; files: string[]; checks?: string[]; criteria?: string[]; after?: string[] };
  subject: string | null;
  advice: { agent: string; text: string }[];
  answers: { question: string; text: string; by_planner: boolean }[];
  calls: Call[];
}

interface Evidence {
  packet: string | null;
  result: string | null;
  outputs: Record<string, string>;
}

interface LogStep {
  kind: "said" | "did" | "printed" | "complained" | "gap";
  text: string;
}

interface PastRun {
  run: string;
  subject: string;
  state: RunState;
  headline: string;
  started: string | null;
  usage: Usage;
}

interface Execution {
  started: string;
  outcome: "done" | "no new information" | "incomplete" | "failed";
  summary: string;
  run: string | null;
  cost_usd: number | null;
}

interface TaskRecord {
  name: string;
  schedule: string | null;
  timezone: string | null;
  next: string | null;
  running: boolean;
  backoff: { failures: number; until: string } | null;
  executions: Execution[];
}

interface Lesson {
  id: string;
  task: string | null;
  text: string;
  count: number;
  state: "tentative" | "established";
  commit: string | null;
}

interface Pulse {
  records: string;
  activity: string;
}

/** What each route under /api/page answers. */
interface Routes {
  pulse: Pulse;
  run: RunPage;
  bulletin: Bulletin | null;
  packet: PacketHistory;
  evidence: Evidence;
  diff: { patch: string; is_cut: boolean } | null;
  runs: PastRun[];
  tasks: { has_daemon: boolean; tasks: TaskRecord[] };
  lessons: Lesson[];
}

type Button =
  | ({ command: "answer"; run: string; id: string; text: string } & Needs)
  | { command: "accept"; run: string; id: string }
  | { command: "retry"; run: string; id: string }
  | { command: "approve" | "reject"; id: string }
  | { command: "resume"; run: string; budget: string | null }
  | { command: "stop" };

interface Outcome {
  ok: boolean;
  message: string;
}

// The page's own.

/** With its place among those that have come. */
type NumberedStep = LogStep & { number: number };

type Query = Record<string, string | number | null | undefined>;
type Listener = (event: Event) => void;
type Props = Record<string, string | number | boolean | null | undefined | Listener>;
type Child = Tag | string | number | false | null | undefined | Child[];

/** An element as a view wants it. */
interface Tag {
  name: string;
  props: Props;
  children: (Tag | string)[];
}
