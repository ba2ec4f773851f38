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

function markSection() {
  const here = [...document.querySelectorAll("section")].findLast((each) => each.getBoundingClientRect().top < 120);
  for (const link of document.querySelectorAll("nav a")) link.classList.toggle("here", link.hash === `#${here?.id}`);
}

addEventListener("scroll", markSection, { passive: true });
markSection();
