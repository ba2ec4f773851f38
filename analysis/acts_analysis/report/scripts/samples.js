// The section of samples: a list to search, or two samples side by side.

const CLOSED = { left: "", right: "", "left-trace": "", "right-trace": "", others: "" };

function listQuery() {
  const named = ["label", "demos"].filter(given).map((key) => [key, given(key)]);
  return {
    choices: Object.fromEntries([...chosen(), ...named]),
    show: Object.hasOwn(DATA.kinds, given("show")) ? given("show") : null,
    find: given("find"),
    stratum: given("stratum") || null,
    order: ["shortest", "longest"].includes(given("order")) ? given("order") : "instance",
    page: givenPage("page"),
  };
}

// The sample goes on the left, and on the right the baseline's that it was set against.
function openLink(sample, more = {}) {
  const twin = given("show").endsWith("nearest") ? sample.nearest_id : sample.baseline_id;
  return changed({ ...CLOSED, left: sample.sample_id, right: twin, ...more });
}

function listControls() {
  const restart = (changes) => go({ ...changes, page: "" });
  byId("sample-configuration").addEventListener("change", ({ target: { value } }) => {
    const [label, demos] = value ? JSON.parse(value) : [];
    restart({ label, demos });
  });
  for (const key of ["show", "order"]) byId(`sample-${key}`).addEventListener("change", (event) => restart({ [key]: event.target.value }));
  const showFind = typesInto(byId("sample-find"), (find) => ({ find, page: "" }));

  return (query, counts) => {
    const passes = configurationTest();
    const cells = DATA.cells.filter((cell) => passes(cell) && ["model", "task"].every((key) => isGroupChosen(key, cell[key])));
    const options = new Map([["", "all"], ...cells.map((cell) => [JSON.stringify([cell.label, String(cell.demos)]), cell.name])]);
    const now = given("label") && JSON.stringify([given("label"), given("demos")]);
    if (!options.has(now)) options.set(now, given("label"));
    offer(byId("sample-configuration"), [...options], now);
    const kinds = Object.entries(DATA.kinds).filter(([kind]) => kind === query.show || (counts[kind] && (kind !== "counted" || counts.uncounted)));
    const titled = (title, kind) => `${title} (${count(counts[kind] ?? 0)})`;
    offer(byId("sample-show"), [["", titled("all", "all")], ...kinds.map(([kind, title]) => [kind, titled(title, kind)])], query.show ?? "");
    byId("sample-order").value = query.order === "instance" ? "" : query.order;
    showFind(query.find);
  };
}

function showList(query, found) {
  const stratum = query.stratum && [` with ${query.stratum} (`, html("a", { href: changed({ stratum: "", page: "" }) }, "any"), ")"];
  const lacking = found.lacking > 0 && [` in this page, which has no room for ${count(found.lacking)} more of these configurations. `, elsewhere()];
  put(byId("sample-count"), html("b", {}, counted(found.total, "sample")), stratum, lacking);
  const instance = ["instance", (sample) => html("a", { href: openLink(sample), "data-control": sample.sample_id }, clip(sample.instance_id, 40))];
  const rows = byId("sample-rows");
  keepingFocus(rows, () => put(rows, sampleTable(found.samples, instance, { withInstance: true }), html("div", { class: "pager" }, pager("page", query.page, found.total))));
}

// Links to the samples before and after the open one in the list, and back to the list.
async function stepsAround(query, found, id) {
  const index = found.samples.findIndex((sample) => sample.sample_id === id);
  const place = query.page * PAGE_ROWS + index;
  const step = async (to, words) => {
    const page = Math.floor(to / PAGE_ROWS);
    const sample = to >= 0 && to < found.total && (page === query.page ? found : await searchOnce({ ...query, page })).samples[to % PAGE_ROWS];
    return html("a", { href: sample && openLink(sample, { page: page || "" }), tabindex: 0, "data-control": words }, words);
  };
  const around = index < 0 ? [] : [await step(place - 1, "← Previous"), `${count(place + 1)} of ${count(found.total)}`, await step(place + 1, "Next →")];
  return [html("a", { href: changed(CLOSED), "data-control": "list" }, "↑ The list"), around];
}

function showPair(opened, others) {
  const traces = opened.map((each, index) => {
    const wanted = parseInt(given(`${index ? "right" : "left"}-trace`));
    return each && readTrace(each.sample, each.tree, each.sample.candidates[wanted] ? wanted : each.sample.own);
  });
  const { sample } = opened[0];
  byId("sample-title").textContent = `Instance ${sample.instance_id} of ${sample.task}`;
  const isPaired = (own) => own?.instance_id === sample.instance_id && own.task === sample.task;
  showQuestion(sample, traces.filter((_, index) => isPaired(opened[index]?.sample)).map((trace) => trace.prompt));
  byId("pane-right").hidden = !given("right");
  ["left", "right"].forEach((side, index) => {
    const own = opened[index]?.sample;
    if (isPaired(own)) showPane(side, own, traces[index], traces[1 - index]);
    else put(byId(`pane-${side}`), html("p", { class: "note" }, own ? "That sample is of another instance." : missingWords()));
  });
  const link = (each, side) => html("a", { href: changed({ [side]: each.sample_id, [`${side}-trace`]: "" }), "data-control": side + each.sample_id }, side);
  const first = ["open on the", (each) => [link(each, "left"), " · ", link(each, "right")]];
  const box = byId("sample-others");
  keepingFocus(box, () => put(box, sampleTable(others.samples, first, { withInstance: false }), html("div", { class: "pager" }, pager("others", givenPage("others"), others.total))));
}

const missingWords = () => (IS_SERVED ? "There is no such sample." : ["This sample is not in this page. ", elsewhere()]);

// The last few searches are kept, since each step from sample to sample repeats one.
const searches = new Map();
function searchOnce(query) {
  const key = JSON.stringify(query);
  if (searches.size > 20) searches.clear();
  if (!searches.has(key)) {
    searches.set(key, sampleSource.search(query));
    searches.get(key).catch(() => searches.delete(key));
  }
  return searches.get(key);
}

const showSamples = (() => {
  if (!byId("sample-list")) return async () => {};
  const [list, pair, section] = ["sample-list", "sample-pair", "samples"].map(byId);
  const showControls = listControls();
  let lastOpened;

  // Everything is fetched before anything is drawn, so that one sample's traces never stand under another's name.
  async function fetchView(query) {
    const [found, ...opened] = await Promise.all([searchOnce(query), ...["left", "right"].map((side) => (given(side) ? sampleSource.open(given(side)) : null))]);
    if (!opened[0]) return { found };
    const { task, instance_id: instance, seed, sample_id: id } = opened[0].sample;
    const choices = { task, ...(query.choices.model && { model: query.choices.model }) };
    const others = await searchOnce({ choices, instance, seed, order: "instance", page: givenPage("others") });
    return { found, opened, others, steps: await stepsAround(query, found, id) };
  }

  return async () => {
    if (here.section !== section) return;
    const [asked, query] = [here, listQuery()];
    section.ariaBusy = "true";
    const view = await fetchView(query).catch((error) => ({ error }));
    if (asked !== here) return;
    const lastPage = Math.max(0, Math.ceil(view.found?.total / PAGE_ROWS) - 1);
    if (query.page > lastPage) return location.replace(changed({ page: lastPage || "" }));
    section.ariaBusy = null;
    const hasTurned = pair.hidden === Boolean(view.opened);
    [list.hidden, pair.hidden] = [Boolean(view.opened), !view.opened];
    if (view.error) return [put(byId("sample-count"), html("span", { class: "warning" }, view.error.message)), put(byId("sample-rows"))];
    showControls(query, view.found.counts);
    if (view.opened) {
      keepingFocus(byId("sample-steps"), () => put(byId("sample-steps"), view.steps));
      showPair(view.opened, view.others);
      const ids = `${given("left")} ${given("right")}`;
      if (ids !== lastOpened) scrollTo(0, 0);
      if (hasTurned) byId("sample-title").focus({ preventScroll: true });
      lastOpened = ids;
    } else {
      showList(query, view.found);
      if (given("left")) byId("sample-count").append(html("span", { class: "note" }, " · ", missingWords()));
      if (hasTurned) list.querySelector(`[data-control="${CSS.escape(lastOpened.split(" ")[0])}"]`)?.focus();
    }
  };
})();
