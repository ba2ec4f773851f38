// The address holds the whole view, as #section?key=value. The page is drawn from it, and from nothing else.

const SECTIONS = [...document.querySelectorAll("section")];
const CHOICE_KEYS = DATA.choices.map((choice) => choice.key);
let here;

function readAddress() {
  const [, name, query] = location.hash.match(/^#?([^?]*)\??(.*)$/s);
  here = { section: SECTIONS.find((each) => each.id === name) ?? SECTIONS[0], values: new URLSearchParams(query) };
}

const given = (key) => here.values.get(key) ?? "";
const givenPage = (key) => Math.max(0, Math.min(1e7, parseInt(given(key)) || 0));

function addressOf(section, values) {
  const query = new URLSearchParams(Object.entries(values).filter(([, value]) => value != null && value !== "")).toString();
  return `#${section}${query && "?"}${query}`;
}

// The address of this view with some values changed. An empty one is removed.
const changed = (changes) => addressOf(here.section.id, { ...Object.fromEntries(here.values), ...changes });

// The address of another section, which keeps only the reader's choices.
const linkTo = (section, values = {}) => addressOf(section, { ...Object.fromEntries(CHOICE_KEYS.map((key) => [key, given(key)])), ...values });

function go(changes) {
  location.hash = changed(changes);
}

// What is typed into `input` goes to the address, as one step of the history.
function typesInto(input, changesFor) {
  let timer, step; // the address that the typing last led to
  input.addEventListener("focus", () => (step = null));
  input.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(() => {
      timer = null;
      if (input.checkVisibility()) location[step === location.hash ? "replace" : "assign"](changed(changesFor(input.value)));
      step = location.hash;
    }, 200);
  });
  return (value) => timer || (input.value = value);
}

// Links to the page before and after. One that leads nowhere keeps its place, and so the focus.
function pager(key, page, total) {
  if (total <= PAGE_ROWS && !page) return [];
  const link = (to, words, exists) => html("a", { href: exists && changed({ [key]: to || "" }), tabindex: 0, "data-control": words }, words);
  const [first, last] = [page * PAGE_ROWS + 1, Math.min(total, (page + 1) * PAGE_ROWS)];
  return [link(page - 1, "← Previous", page > 0), `${count(first)}–${count(last)} of ${count(total)}`, link(page + 1, "Next →", last < total)];
}
