// The reader's choice of model, task, method and settings, which holds in every section.

const isSetting = (choice) => choice.key.startsWith("set.");
const chosen = () => CHOICE_KEYS.filter(given).map((key) => [key, given(key)]);
const cellKey = (cell) => JSON.stringify([cell.model, cell.task, cell.label, cell.demos]);
const CELLS = new Map(DATA.cells.map((cell) => [cellKey(cell), cell]));
const GROUPS = new Map(DATA.choices.filter(({ key }) => ["model", "task", "line"].includes(key)).map(({ key, values }) => [key, new Set(values)]));

// A row of a family of tasks, say, is of no task that could be chosen, and stays.
const isGroupChosen = (key, value) => !given(key) || !GROUPS.get(key)?.has(value) || value === given(key);

// Gives the test of a cell's method and settings. What is of no known configuration passes.
function configurationTest() {
  const wanted = chosen().filter(([key]) => !GROUPS.has(key));
  return (cell) => !cell || wanted.every(([key, value]) => cell.values[key] === value);
}

function samplesLink(cell, values) {
  const groups = [...GROUPS.keys()].map((key) => [key, cell[key]]);
  return linkTo("samples", { ...Object.fromEntries(groups), label: cell.label, demos: cell.demos, ...values });
}

const showChoices = (() => {
  // A page or a sample that was open may not be among the new choice's.
  const forgotten = () => [...here.values.keys()].filter((key) => /^(page|left|right|others|label|demos)/.test(key));
  const choose = (changes) => go({ ...Object.fromEntries(forgotten().map((key) => [key, ""])), ...changes });
  const selects = DATA.choices.map((choice) => html("select", { autocomplete: "off", change: (event) => choose({ [choice.key]: event.target.value }) }));
  const labels = (wanted) => DATA.choices.flatMap((choice, index) => (isSetting(choice) === wanted ? html("label", {}, choice.title, selects[index]) : []));
  const settings = html("div", { class: "controls", hidden: "" }, labels(true));
  const unfold = (isOpen) => {
    settings.hidden = !isOpen;
    toggle.setAttribute("aria-expanded", isOpen);
  };
  const toggle = html("button", { type: "button", "aria-expanded": "false", click: () => unfold(settings.hidden) }, "Settings");
  const clear = html("button", { type: "button", click: () => choose(Object.fromEntries(CHOICE_KEYS.map((key) => [key, ""]))) }, "Show all");
  if (selects.length) put(byId("choices"), labels(false), DATA.choices.some(isSetting) && toggle, clear, settings);

  return () => {
    DATA.choices.forEach((choice, index) => {
      offer(selects[index], [["", "all"], ...choice.values.map((value) => [value, value])], given(choice.key));
      selects[index].classList.toggle("chosen", Boolean(given(choice.key)));
      if (isSetting(choice) && given(choice.key)) unfold(true);
    });
    clear.hidden = !chosen().length;
    const panels = [...here.section.querySelectorAll(".panel")];
    for (const panel of panels) {
      panel.hidden = !Object.entries(panel.dataset).every(([key, value]) => isGroupChosen(key, JSON.parse(value)));
    }
    here.section.querySelector(".nothing").hidden = !panels.length || panels.some((panel) => !panel.hidden);
  };
})();
