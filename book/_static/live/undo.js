// Ctrl+Z for a text box whose text the page also sets. The browser's own list knows only what was
// typed, and would replay that over whatever the page has put there since.

const PAUSE = 1000; // milliseconds; typing after a longer pause is a new step
const lists = new WeakMap(); // from each box to its list
let lastChanged = null;

export class UndoList {
  #box;
  #text;
  #past = [];
  #future = [];
  #cause = null; // of the last change. Changes with one cause in a row are undone together.
  #typedAt = 0;

  constructor(box) {
    this.#box = box;
    this.#text = box.value;
    lists.set(box, this);
    box.addEventListener("input", ({ inputType, data, timeStamp }) => {
      const isKey = inputType === "deleteContentBackward" || data?.length === 1;
      if (timeStamp - this.#typedAt > PAUSE) this.#cause = null;
      this.#typedAt = timeStamp;
      this.#record(isKey ? inputType : null);
    });
    // The browser's menus, and a shaken phone, undo without a key.
    box.addEventListener("beforeinput", (event) => {
      if (!event.inputType.startsWith("history")) return;
      event.preventDefault();
      this.travel(event.inputType === "historyRedo");
    });
  }

  // Replaces the text, as a step that Ctrl+Z takes back.
  set(text, cause = null) {
    if (this.#box.value !== text) this.#box.value = text;
    this.#record(cause);
  }

  // Replaces the text and the whole list.
  restart(text, past = []) {
    this.#box.value = text;
    this.#text = this.#box.value;
    this.#past = past;
    this.#future = [];
    this.#cause = null;
  }

  travel(isRedo) {
    const [from, to] = isRedo ? [this.#future, this.#past] : [this.#past, this.#future];
    if (!from.length) return;
    const before = this.#text;
    to.push(before);
    this.#text = from.pop();
    this.#cause = null;
    this.#box.value = this.#text;
    const caret = endOfChange(before, this.#text);
    this.#box.setSelectionRange(caret, caret);
    this.#box.dispatchEvent(new Event("input", { bubbles: true }));
  }

  #record(cause) {
    if (this.#box.value === this.#text) return;
    if (cause === null || cause !== this.#cause) this.#past.push(this.#text);
    this.#text = this.#box.value;
    this.#future = [];
    this.#cause = cause;
    lastChanged = this;
  }
}

// The place in `after` from which it ends as `before` does.
function endOfChange(before, after) {
  let start = 0;
  while (start < after.length && before[start] === after[start]) start++;
  let end = after.length;
  const shift = before.length - after.length;
  while (end > start && end + shift > start && before[end + shift - 1] === after[end - 1]) end--;
  return end;
}

// Returns "undo" or "redo", if the key asks for that.
export function askedFor({ key, code, ctrlKey, metaKey, shiftKey, altKey }) {
  if (!(ctrlKey || metaKey) || altKey) return null;
  const letter = /^[a-z]$/i.test(key) ? key.toLowerCase() : code.replace("Key", "").toLowerCase();
  if (letter === "z") return shiftKey ? "redo" : "undo";
  return letter === "y" && ctrlKey ? "redo" : null;
}

// After a click on Reset the focus is on that button, and Ctrl+Z is meant for the box that changed.
addEventListener("keydown", (event) => {
  const action = askedFor(event);
  const isOtherField = event.target.matches("input, textarea");
  const list = lists.get(event.target) ?? (isOtherField ? null : lastChanged);
  if (!action || !list || event.defaultPrevented) return;
  event.preventDefault();
  list.travel(action === "redo");
});
