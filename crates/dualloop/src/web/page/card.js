// The pieces of a card that asks something of the user.

import { h } from "./dom.js";
import { worded } from "./parts.js";
import { link, press } from "./store.js";

/** @type {(key: string, tone: string, heading: Child, content: Child, buttons?: Child) => Tag} */
export function card(key, tone, heading, content, buttons) {
  return h(
    "article.card.need",
    { key, class: tone },
    h("div", {}, h("h3", {}, heading), content),
    buttons && h("div.buttons", {}, buttons),
  );
}

/** @type {(words: string) => Tag} */
export function text(words) {
  return h("p.text", {}, worded(words));
}

/**
 * Sends a form as a button's command. `done` is called if that succeeds.
 * @type {(name: string, read: (fields: FormData) => Button, done?: (form: HTMLFormElement) => void) => Listener}
 */
export function submitting(name, read, done) {
  return async (event) => {
    event.preventDefault();
    const form = event.target;
    if (form instanceof HTMLFormElement && (await press(name, read(new FormData(form))))) done?.(form);
  };
}

/** @type {(words: string, name: string) => Tag} */
export function submitButton(words, name) {
  return h("button.primary", { type: "submit", "aria-disabled": link.pressed.has(name) }, words);
}
