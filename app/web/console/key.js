// The service's key. It lasts as long as the tab, and is sent only in a header.
import { field, notice } from "../parts/blocks.js";
import { el } from "../parts/dom.js";

const ITEM = "giveortake-key";
let asking;

export function storedKey() {
  return sessionStorage.getItem(ITEM);
}

/** Settles once a key has been typed. Requests that were refused together share one question. */
export function askForKey(wasWrong) {
  sessionStorage.removeItem(ITEM);
  asking ??= new Promise((resolve, reject) => {
    const input = el("input", { type: "password", required: true, autocomplete: "off", pattern: "[ -~]+" });
    const onclose = () => {
      asking = null;
      dialog.remove();
      if (storedKey()) resolve();
      else reject(new Error("This service needs its key. Try again to enter it."));
    };
    const onsubmit = (event) => {
      event.preventDefault();
      sessionStorage.setItem(ITEM, input.value.trim());
      dialog.close();
    };
    const dialog = el(
      "dialog",
      { class: "card", "aria-label": "Key", onclose },
      el(
        "form",
        { class: "stack", onsubmit },
        el("h2", {}, "This service needs a key"),
        wasWrong && notice("bad", "Wrong key", "That is not this service's key. Ask whoever runs it."),
        field("Key", input, "It is forgotten when you close this tab."),
        el("button", { class: "primary" }, "Continue"),
      ),
    );
    document.body.append(dialog);
    dialog.showModal();
  });
  return asking;
}
