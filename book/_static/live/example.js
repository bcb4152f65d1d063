// Keeps the playground's example: in the form, in the page's address, and for Undo and Redo.
import { UndoList } from "./undo.js";

const TEXTS = ["sentence", "rules", "text"];
const KEY = `clm-playground ${location.pathname}`;
const isSame = (first, second) => JSON.stringify(first) === JSON.stringify(second);

export class Example {
  #fields;
  #addressTimer;
  #heading = "";
  past = [];
  future = [];

  constructor(form) {
    this.#fields = form.elements;
    this.defaults = JSON.parse(form.dataset.defaults);
    this.boxes = Object.fromEntries(TEXTS.map((name) => [name, new UndoList(this.#fields[name])]));
  }

  // A state has a string for each field.
  get state() {
    const value = (field) => (field.type === "checkbox" ? (field.checked ? "on" : "") : field.value);
    const names = Object.keys(this.defaults);
    return Object.fromEntries(names.map((name) => [name, value(this.#fields[name])]));
  }

  set state(state) {
    for (const [name, value] of Object.entries(this.defaults)) {
      if (name in this.boxes) this.boxes[name].set(state[name] ?? value);
      else this.#fields[name][name === "energies" ? "checked" : "value"] = state[name] ?? value;
    }
    this.#fields.start.value ||= this.defaults.start;
  }

  // The example in the address, with whatever was typed before this script arrived.
  open() {
    const typed = Object.fromEntries(this.#changes().filter(([name]) => TEXTS.includes(name)));
    this.state = {};
    this.readAddress();
    this.state = { ...this.state, ...typed };
    for (const name of TEXTS) this.boxes[name].restart(this.#fields[name].value);
    this.past = [];
    try {
      // A reader who left the page, and came back by the menu, finds the example under Undo.
      const { past, future, last } = JSON.parse(sessionStorage.getItem(KEY));
      this.past = isSame(last, this.state) ? past : [...past, last];
      this.future = future;
    } catch {
      // Nothing is stored, or the browser allows no storage.
    }
  }

  // Returns whether the address holds an example. One without "=" is a link to a heading.
  readAddress() {
    const hash = location.hash.slice(1);
    if (!hash.includes("=")) {
      this.#heading = hash;
      return false;
    }
    const given = Object.fromEntries(new URLSearchParams(hash));
    this.remember();
    this.state = given;
    this.#heading = given.at ?? "";
    document.getElementById(this.#heading)?.scrollIntoView();
    return true;
  }

  save() {
    clearTimeout(this.#addressTimer);
    const changes = new URLSearchParams(this.#changes());
    if (changes.toString() && this.#heading) changes.set("at", this.#heading);
    history.replaceState(null, "", `#${changes.toString() || this.#heading}`);
    try {
      const stored = { past: this.past.slice(-50), future: this.future, last: this.state };
      sessionStorage.setItem(KEY, JSON.stringify(stored));
    } catch {
      // Without storage, Undo lasts until the page is left.
    }
  }

  // Browsers limit how often a page may change its address, and a drag would pass that limit.
  saveSoon() {
    clearTimeout(this.#addressTimer);
    this.#addressTimer = setTimeout(() => this.save(), 200);
  }

  // Call this before anything but typing replaces the reader's text. What was undone is kept too.
  remember() {
    for (const state of [...this.future.splice(0), this.state]) {
      if (!isSame(state, this.past.at(-1))) this.past.push(state);
    }
  }

  undo() {
    this.#travel(this.past, this.future);
  }

  redo() {
    this.#travel(this.future, this.past);
  }

  #travel(from, to) {
    const now = this.state;
    while (isSame(from.at(-1), now)) from.pop();
    if (!from.length) return;
    to.push(now);
    this.state = from.pop();
  }

  #changes() {
    return Object.entries(this.state).filter(([name, value]) => value !== this.defaults[name]);
  }
}
