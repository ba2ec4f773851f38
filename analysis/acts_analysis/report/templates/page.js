"use strict";

function sortBy(header) {
  const body = header.closest("table").tBodies[0];
  const numbers = header.classList.contains("number");
  const before = header.getAttribute("aria-sort");
  const descending = before ? before === "ascending" : numbers;
  for (const other of header.parentNode.cells) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", descending ? "descending" : "ascending");
  const compare = (a, b) => {
    if (!numbers) return a.textContent.localeCompare(b.textContent, "en", { numeric: true }) * (descending ? -1 : 1);
    if (!a.dataset.order || !b.dataset.order) return !a.dataset.order - !b.dataset.order; // blanks go last
    return (a.dataset.order - b.dataset.order) * (descending ? -1 : 1);
  };
  body.append(...[...body.rows].sort((a, b) => compare(a.cells[header.cellIndex], b.cells[header.cellIndex])));
}

for (const button of document.querySelectorAll("table.sortable th button")) {
  button.addEventListener("click", () => sortBy(button.parentNode));
}

// Panels in a row show one at a time. Choosing a model and task chooses it wherever it has a panel.
const choosers = [];

function choose(title, control) {
  const before = control.getBoundingClientRect().top;
  for (const chooser of choosers) chooser(title);
  scrollBy(0, control.getBoundingClientRect().top - before);
}

for (const first of document.querySelectorAll(":not(.panel) + .panel:has(+ .panel)")) {
  const panels = [];
  for (let panel = first; panel?.classList.contains("panel"); panel = panel.nextElementSibling) panels.push(panel);
  const titles = panels.map((panel) => panel.querySelector("h4 > span").textContent);
  const bar = Object.assign(document.createElement("div"), { className: "tabs" });
  const buttons = titles.map((title) => Object.assign(document.createElement("button"), { textContent: title }));
  const list = Object.assign(document.createElement("select"), { ariaLabel: "Model and task" });
  const show = (index) => {
    panels.forEach((panel, i) => panel.classList.toggle("away", i !== index));
    buttons.forEach((button, i) => button.setAttribute("aria-pressed", i === index));
    list.selectedIndex = index;
  };
  const pick = (index) => {
    choose(titles[index], bar);
    show(index); // two long titles may be cut to the same text
  };
  list.append(...titles.map((title) => new Option(title)));
  list.addEventListener("change", () => pick(list.selectedIndex));
  buttons.forEach((button, index) => button.addEventListener("click", () => pick(index)));
  bar.append(...(panels.length > 8 ? [list] : buttons));
  first.before(bar);
  choosers.push((title) => titles.includes(title) && show(titles.indexOf(title)));
  show(0);
}

function markSection() {
  const here = [...document.querySelectorAll("section")].findLast((each) => each.getBoundingClientRect().top < 120);
  for (const link of document.querySelectorAll("nav a")) link.classList.toggle("here", link.hash === `#${here?.id}`);
}

addEventListener("scroll", markSection, { passive: true });
markSection();
