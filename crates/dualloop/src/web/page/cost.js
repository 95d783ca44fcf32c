// What a run cost, by model and by packet, and what the scheduled tasks have cost.

import { h } from "./dom.js";
import { joined, tokens } from "./format.js";
import { badge, empty, once, packetLink, section, table, title } from "./parts.js";
import { ask } from "./store.js";

/** @type {(page: RunPage) => Child} */
export function costPage(page) {
  const ofRun = page.status.models.length > 0 && runCost(page);
  if (!page.is_current) return ofRun || [title("Cost"), empty("This run called no agent.")];
  const ofTasks = once(ask("tasks"), ({ tasks }) => {
    const executed = tasks.filter((task) => task.executions > 0);
    return executed.length > 0 ? tasksCost(executed) : !ofRun && empty("No agent has been called.");
  });
  return [ofRun || title("Cost"), ofTasks];
}

/** @type {(it: { price: string | null }) => string} */
function known({ price }) {
  return price ?? "unknown";
}

/** @type {(most: number | null | undefined) => (usage: Priced) => Child} */
function share(most) {
  return (usage) => !!most && h("i.share", { "--size": (usage.cost_usd ?? 0) / most });
}

/** @type {(page: RunPage) => Child} */
function runCost({ status, heading, overhead }) {
  const packets = status.packets.filter((packet) => packet.dispatches > 0);
  packets.sort((a, b) => (b.cost_usd ?? 0) - (a.cost_usd ?? 0) || b.input_tokens - a.input_tokens);
  return [
    h(
      "div.heading",
      {},
      title(`Cost: ${known(status)}`),
      h("p.faint", {}, joined(heading?.subject, tokens(status))),
    ),
    section(
      "By model",
      h("span.faint.clipped", {}, "With planning and reviews"),
      table("Cost by model", status.models, (model) => model.agent, [
        ["Model", (model) => model.agent, "id"],
        ["Share", share(status.cost_usd), "wide"],
        ["Landed", (model) => `${model.landed} of ${model.packets}`, "figure"],
        ["At first try", (model) => model.first_try, "figure extra"],
        ["Each landed", (model) => model.price_each, "figure extra"],
        ["Tokens", tokens, "figure extra"],
        ["Cost", known, "figure"],
      ]),
    ),
    section(
      "By packet",
      overhead &&
        h("span.faint.clipped", {}, `${overhead} more went on planning, advice and rewritten packets`),
      table("Cost by packet", packets, (packet) => packet.id, [
        ["Packet", (packet) => packetLink(packet.id)],
        ["State", (packet) => badge(packet.state), "extra"],
        ["Share", share(packets[0]?.cost_usd), "wide"],
        ["Last model", (packet) => packet.agent, "extra faint"],
        ["Attempts", (packet) => packet.attempts, "figure extra"],
        ["Tokens", tokens, "figure extra"],
        ["Cost", known, "figure"],
      ]),
    ),
  ];
}

/** @type {(tasks: TaskRecord[]) => Tag} */
function tasksCost(tasks) {
  return section(
    "Scheduled tasks",
    h("span.faint.clipped", {}, "All their executions"),
    table("Cost by task", tasks, (task) => task.name, [
      ["Task", (task) => h("a.id", { href: "#/tasks" }, task.name), "wide"],
      ["Executions", (task) => task.executions, "figure"],
      ["Cost", known, "figure"],
    ]),
  );
}
