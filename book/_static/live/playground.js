// Carries the playground's inputs to Python and its pictures back. It computes nothing itself.
import { Example } from "./example.js";
import { Python, Stopped } from "./python.js";
import { askedFor } from "./undo.js";

const form = document.querySelector(".clm-playground");
const fields = form.elements;
const sliders = form.querySelector("[data-sliders]");
const example = new Example(form);
const python = new Python();
const wanted = { charts: false, learning: false };
const drags = new Map(); // from a rule's place to a weight that is not yet in the text
const EVERYTHING = ["grammar", "charts", "learning"];
let isBusy = false;
let learnedRules = null;
let isTyping = false; // and so the caret, not the faulty line, must stay in view
let lastMoved = null; // all the moves of one slider in a row are undone together

const buttonFor = (action) => form.querySelector(`[data-do=${action}]`);

// A panel is stale from the moment that an input changes until Python has drawn it for that input.
function markStale(panel, isStale) {
  for (const element of form.querySelectorAll(`[data-panel=${panel}]`)) {
    element.toggleAttribute("data-stale", isStale);
  }
  if (panel === "grammar") sliders.disabled = isStale;
  if (panel === "learning") buttonFor("adopt").disabled = isStale;
}

// A new picture is shown at full strength, so that a drag does not fade. If the inputs have moved
// on meanwhile, it starts to fade again.
function markDrawn(panel, isOvertaken) {
  markStale(panel, false);
  getComputedStyle(form.querySelector(`[data-panel=${panel}] > *`) ?? form).opacity; // apply it now
  markStale(panel, isOvertaken);
}

// Behind each text box lies a copy of its lines. That has the numbers, and is what gets printed.
function showInputs() {
  for (const copy of form.querySelectorAll("[data-lines]")) {
    const message = form.querySelector(`[data-error=${copy.dataset.lines}]`).textContent;
    const faulty = Number(message.match(/^line (\d+)/)?.[1]);
    const lines = fields[copy.dataset.lines].value.split("\n").map((text, index) => {
      const line = Object.assign(document.createElement("div"), { textContent: text });
      line.classList.toggle("clm-faulty", index + 1 === faulty);
      return line;
    });
    copy.replaceChildren(...lines);
  }
  form.querySelector("[data-printed=sentence]").textContent = fields.sentence.value;
  form.querySelector("[data-with-energies]").hidden = !fields.energies.checked;
  for (const slider of [fields.u0, fields.u1]) slider.nextSibling.value = slider.value;
  buttonFor("undo").disabled = !example.past.length;
  buttonFor("redo").disabled = !example.future.length;
}

function showErrors(names, errors) {
  for (const name of names) {
    const message = form.querySelector(`[data-error=${name}]`);
    message.textContent = errors[name] ?? "";
    fields[name].setAttribute("aria-invalid", name in errors);
    if (name in errors && document.activeElement === fields[name]) {
      message.scrollIntoView({ block: "nearest" });
    }
  }
  showInputs();
  const faulty = form.querySelector(`[data-lines=${names.at(-1)}] .clm-faulty`);
  if (faulty && !isTyping) {
    const box = faulty.closest(".clm-editor");
    box.scrollTop += faulty.getBoundingClientRect().top - box.getBoundingClientRect().top - 40;
  }
}

// A tree that flips must be seen whole. One that is too wide shrinks, while it can still be read.
function shrinkTrees(part) {
  for (const tree of part.querySelectorAll("[role=img]")) {
    const scale = (part.clientWidth - 2) / tree.offsetWidth;
    if (scale < 1) tree.style.fontSize = `${parseFloat(tree.style.fontSize) * Math.max(scale, 0.65)}em`;
  }
}

function showParts(html = {}) {
  for (const [name, content] of Object.entries(html)) {
    const part = form.querySelector(`[data-part=${name}]`);
    const hadFocus = part.contains(document.activeElement);
    const scrolled = part.querySelector(".clm-picture")?.scrollLeft;
    part.innerHTML = content;
    if (name === "trees") shrinkTrees(part);
    if (scrolled) part.querySelector(".clm-picture")?.scrollTo(scrolled, 0);
    // Tab reaches one cell of each chart, and the arrow keys reach the others.
    const cells = [...part.querySelectorAll("[data-span]")];
    const chosen = cells.find((cell) => cell.dataset.span === fields.cell.value) ?? cells.at(-1);
    for (const cell of cells) {
      cell.tabIndex = cell === chosen ? 0 : -1;
      cell.setAttribute("aria-pressed", cell === chosen);
    }
    if (hadFocus) chosen?.focus();
  }
}

// The sliders are made again only when the rules change, so that a drag keeps hold of its own.
function showSliders(weights) {
  const names = JSON.stringify(weights.map(([name]) => name));
  if (sliders.dataset.names !== names) {
    sliders.dataset.names = names;
    const row = `<label><span></span><input type="range" min="0.01" max="0.99" step="0.01"><output>`;
    sliders.innerHTML = `${row}</output></label>`.repeat(weights.length);
  }
  weights.forEach(([name, weight, canMove], place) => {
    const [text, slider, output] = sliders.children[place].children;
    text.textContent = name;
    output.value = weight.toFixed(weight > 0 && weight < 0.01 ? 3 : 2);
    slider.dataset.place = place;
    slider.disabled = !canMove;
    if (!drags.has(place)) slider.value = weight;
  });
}

async function drawCharts() {
  const state = example.state;
  const moves = [...drags];
  wanted.charts = false;
  drags.clear();
  const result = await python.call("playground", "view", state, moves);
  if (fields.rules.value !== state.rules) return; // the reader has typed on, so it is wanted again
  if (moves.length && result.rules) example.boxes.rules.set(result.rules, lastMoved);
  showParts(result.html);
  if (result.weights) {
    showSliders(result.weights);
    markStale("grammar", false);
  }
  if (result.html?.total) markDrawn("charts", wanted.charts);
  showErrors(["sentence", "rules"], result.errors);
}

async function drawLearning() {
  wanted.learning = false;
  const result = await python.call("learning", "view", example.state);
  if (wanted.learning) return;
  showParts(result.html);
  showErrors(["text"], result.errors);
  if (!result.html) return;
  learnedRules = result.rules;
  fields.steps.value = result.steps;
  markStale("learning", false);
}

// Redraws the panels. Edits that come while Python is busy are drawn together, once it is free.
async function update(panels) {
  for (const panel of panels) markStale(panel, true);
  if (panels.includes("grammar")) {
    drags.clear();
    lastMoved = null;
  }
  wanted.charts ||= panels.includes("charts");
  wanted.learning ||= panels.includes("learning");
  showInputs();
  example.saveSoon();
  if (isBusy) return;
  isBusy = true;
  form.setAttribute("aria-busy", true);
  let slow;
  try {
    await python.start();
    slow = setTimeout(() => python.say("Working", true), 400);
    while (wanted.charts || wanted.learning) await (wanted.charts ? drawCharts() : drawLearning());
    python.say("");
  } catch (error) {
    wanted.charts = true;
    wanted.learning = true;
    if (error instanceof Stopped) fields.steps.value = 0;
    python.say(error instanceof Stopped ? "Stopped. Change anything to go on." : error.message);
  } finally {
    clearTimeout(slow);
    example.saveSoon();
    isBusy = false;
    form.classList.toggle("clm-running", python.isRunning);
    form.setAttribute("aria-busy", false);
  }
}

function step(count) {
  fields.steps.value = (parseInt(fields.steps.value) || 0) + count;
  update(["learning"]);
}

function replace(state) {
  example.remember();
  example.state = state;
  update(EVERYTHING);
}

const actions = {
  undo() {
    example.undo();
    update(EVERYTHING);
  },
  redo() {
    example.redo();
    update(EVERYTHING);
  },
  reset: () => replace(example.defaults),
  step: () => step(1),
  ten: () => step(10),
  reseed() {
    fields.seed.value = (parseInt(fields.seed.value) || 0) + 1;
    fields.steps.value = 0;
    if (fields.start.value === "given") fields.start.value = "random";
    update(["learning"]);
  },
  adopt() {
    replace({ ...example.state, rules: learnedRules, start: "given", steps: "0" });
    buttonFor("undo").focus({ preventScroll: true });
    form.scrollIntoView();
  },
};

form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("focusout", () => (isTyping = false));
form.addEventListener("input", ({ target, inputType, data }) => {
  isTyping = inputType !== "insertFromPaste" && !(data?.length > 20);
  let panels = { rules: EVERYTHING, text: ["learning"], start: ["learning"] }[target.name];
  if ("place" in target.dataset) {
    if (target !== lastMoved) example.remember();
    lastMoved = target;
    drags.set(Number(target.dataset.place), target.valueAsNumber);
    panels = ["charts", "learning"];
  }
  if (panels) fields.steps.value = 0;
  update(panels ?? ["charts"]);
});
form.addEventListener("click", ({ target }) => {
  const cell = target.closest("[data-span]");
  if (cell) {
    fields.cell.value = cell.dataset.span;
    update(["charts"]);
  }
  actions[target.dataset.do]?.();
});
// In a text box, Ctrl+Z is that box's. Anywhere else it is the Undo button's.
document.addEventListener("keydown", (event) => {
  const action = askedFor(event);
  if (!action || event.target.matches("textarea, [name=sentence], [type=search]")) return;
  event.preventDefault();
  actions[action]();
});
form.addEventListener("keydown", (event) => {
  const moves = { ArrowLeft: [[-1, -1]], ArrowRight: [[1, 1]], ArrowDown: [[0, -1]], ArrowUp: [[0, 1], [-1, 0]] }[event.key];
  if (!moves || !event.target.dataset.span || event.altKey || event.metaKey) return;
  event.stopPropagation(); // the theme would turn the page
  event.preventDefault();
  const [i, j] = event.target.dataset.span.split(",").map(Number);
  const find = ([a, b]) => event.target.parentNode.querySelector(`[data-span="${i + a},${j + b}"]`);
  const next = moves.map(find).find(Boolean);
  next?.focus();
  next?.click();
});

addEventListener("hashchange", () => (example.readAddress() ? update(EVERYTHING) : example.save()));
addEventListener("blur", () => example.save()); // the reader may be about to copy the address
addEventListener("beforeunload", () => example.save());

// The page comes with the pictures of the book's example, which are right for no other.
example.open();
const isBooks = Object.entries(example.defaults).every(([name, text]) => example.state[name] === text);
wanted.charts = true;
wanted.learning = true;
buttonFor("adopt").disabled = true;
update(isBooks ? [] : EVERYTHING);
