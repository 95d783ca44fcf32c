// The run's packets, as a list that can be searched.

import { h } from "./dom.js";
import { badge, empty, packetLink, section, table, worded } from "./parts.js";
import { to } from "./route.js";
import { redraw } from "./store.js";

let sought = "";

/** @type {Listener} */
function oninput({ target }) {
  if (target instanceof HTMLInputElement) sought = target.value;
  redraw();
}

/** @type {(packets: PacketView[]) => Tag} */
export function packetsSection(packets) {
  const words = sought.toLowerCase().split(/\s+/);
  const found = packets.filter(({ id, title, state }) => {
    const text = `${id} ${title} ${state}`.toLowerCase();
    return words.every((word) => text.includes(word));
  });
  const hint = "Find by id, title or state";
  return section(
    "Packets",
    h("input", { type: "search", value: sought, placeholder: hint, "aria-label": hint, oninput }),
    found.length === 0
      ? empty("No packet matches.")
      : table("Packets", found, (packet) => packet.id, [
          ["Packet", (packet) => packetLink(packet.id)],
          ["State", (packet) => badge(packet.state)],
          [
            "Title",
            ({ title, reason }) => [worded(title), reason && h("p.faint.brief", {}, worded(reason))],
            "wide",
          ],
          [
            "Commit",
            ({ id, commit }) => commit && h("a", { href: to("review", { id }) }, commit.slice(0, 7)),
            "extra faint id",
          ],
          ["Attempts", (packet) => packet.attempts || "", "figure extra"],
          ["Cost", (packet) => packet.price, "figure extra"],
        ]),
  );
}
