// Builds elements. Model and user text reaches the page only through these, as text nodes and attribute values.

const byId = (id) => document.getElementById(id);
const DATA = JSON.parse(byId("data").textContent);
const IS_SERVED = DATA.version !== null;
const PAGE_ROWS = 50;

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value != null && value !== false) node.setAttribute(name, value);
  }
  return put(node, ...children);
}

// Replaces a node's children. Lists are flattened, and absent ones are skipped.
function put(node, ...children) {
  node.replaceChildren();
  for (const child of children.flat(Infinity)) if (child != null && child !== false) node.append(child);
  return node;
}

// An attribute whose value is a function listens for the event of that name.
const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) => filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const count = (number) => number.toLocaleString("en");
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const byText = new Intl.Collator("en", { numeric: true }).compare;
const clip = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

// Gives a select these [value, title] options. A value from an old link is added, so that the select tells the truth.
function offer(select, options, value) {
  const all = options.some(([own]) => own === value) ? options : [...options, [value, value]];
  put(select, all.map(([own, title]) => new Option(clip(title, 120), own)));
  select.value = value;
}

// Runs `draw`, which replaces parts of `box`, and gives the focus back to the control with the same `data-control`.
function keepingFocus(box, draw) {
  const name = box.contains(document.activeElement) && document.activeElement.dataset.control;
  draw();
  if (name) box.querySelector(`[data-control="${CSS.escape(name)}"]`)?.focus({ preventScroll: true });
}
