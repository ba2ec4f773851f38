// Tables that sort, filter and turn their pages. Only one page of rows is ever in the document.

const FEW_ROWS = 8; // so many need no filter of their own
const LONG_TEXT = 36; // characters, beyond which a column's cells may wrap
const UNSET = ["default", "no cap"]; // as catalog.py writes them
const tableViews = new WeakMap();

function showTables() {
  here.section.querySelectorAll("[data-table]").forEach((box, place) => {
    const fold = box.closest("details");
    if (fold) {
      fold.open = Boolean(given(`open${place}`));
      fold.ontoggle = () => fold.open === Boolean(given(`open${place}`)) || location.replace(changed({ [`open${place}`]: fold.open ? 1 : "" }));
    }
    if (box.closest("[hidden]")) return;
    if (!tableViews.has(box)) tableViews.set(box, tableView(box, DATA.tables[box.dataset.table], place));
    keepingFocus(box, tableViews.get(box));
  });
}

// A column for each setting that differs among the table's configurations.
function settingColumns(table) {
  return DATA.choices.filter(isSetting).flatMap(({ key, title }) => {
    const values = table.cells?.map((number) => DATA.cells[number]?.values[key]) ?? [];
    if (new Set(values.filter((value) => value != null)).size < 2 || (key === "set.demos" && !table.names_cells)) return [];
    const numbers = values.map((value) => (value == null || UNSET.includes(value) ? null : Number(value)));
    const isNumeric = !numbers.some(Number.isNaN);
    const fields = [[key, values.map((value, row) => (isNumeric ? numbers[row] : null) ?? value)]]; // as a CSV file has it
    return { key, header: title, texts: values.map((value) => value ?? "–"), numbers: isNumeric ? [[key, numbers]] : null, fields };
  });
}

function rowsToShow(table, columns, place) {
  const passes = configurationTest();
  const words = given(`find${place}`).toLowerCase().split(/\s+/).filter(Boolean);
  const rows = [...columns[0].texts.keys()].filter((row) =>
    passes(DATA.cells[table.cells?.[row]])
    && Object.entries(table.groups).every(([key, values]) => isGroupChosen(key, values[row]))
    && words.every((word) => columns.some((column) => column.texts[row].toLowerCase().includes(word))));
  const { column, sign } = sortOf(columns, place);
  if (!column) return rows;
  if (!column.numbers) return rows.sort((a, b) => sign * byText(column.texts[a], column.texts[b]));
  const [[, values]] = column.numbers;
  return rows.sort((a, b) => (values[a] == null) - (values[b] == null) || sign * (values[a] - values[b])); // blanks go last
}

function sortOf(columns, place) {
  const [, minus, key] = given(`sort${place}`).match(/^(-?)(.*)$/s);
  return { column: columns.find((column) => column.key === key), sign: minus ? -1 : 1 };
}

// Builds a table's frame, and gives the function that fills it from the address.
function tableView(box, table, place) {
  const own = settingColumns(table);
  const columns = [...table.columns, ...own];
  const classes = columns.map((column) => [
    column.numbers && "number", own.includes(column) && "setting", !column.numbers && column.texts.some((text) => text.length > LONG_TEXT) && "long",
  ].filter(Boolean).join(" "));
  const sortBy = (column) => {
    const now = sortOf(columns, place);
    const isDescending = now.column === column ? now.sign > 0 : Boolean(column.numbers) && !own.includes(column);
    go({ [`sort${place}`]: `${isDescending ? "-" : ""}${column.key}`, [`page${place}`]: "" });
  };
  const headers = columns.map((column, index) => html("th", { scope: "col", class: classes[index] }, html("button", { type: "button", click: () => sortBy(column) }, column.header)));
  const filter = html("input", { type: "search", placeholder: "Filter rows", "aria-label": "Filter rows", autocomplete: "off" });
  const showFilter = typesInto(filter, (text) => ({ [`find${place}`]: text, [`page${place}`]: "" }));
  const [body, tally, pages] = [html("tbody"), html("span", { role: "status" }), html("div", { class: "pager" })];
  let rows;
  box.append(
    html("div", { class: "toolbar" }, columns[0].texts.length > FEW_ROWS && filter, tally, tableDownloads(table, columns, () => rows)),
    html("div", { class: "scroll" }, html("table", {}, html("thead", {}, html("tr", {}, headers)), body)),
    pages,
    ...meaningsOf(columns).map((text) => html("p", { class: "note" }, text)),
  );

  return () => {
    rows = rowsToShow(table, columns, place);
    const [sort, all] = [sortOf(columns, place), columns[0].texts.length];
    const page = Math.min(givenPage(`page${place}`), Math.max(0, Math.ceil(rows.length / PAGE_ROWS) - 1));
    headers.forEach((header, index) => (header.ariaSort = columns[index] !== sort.column ? null : sort.sign > 0 ? "ascending" : "descending"));
    showFilter(given(`find${place}`));
    put(tally, rows.length < all && `${count(rows.length)} of `, counted(all, "row"), table.part && `: ${table.part}. The CSV file has them all.`);
    put(pages, pager(`page${place}`, page, rows.length));
    put(body, rows.slice(page * PAGE_ROWS, (page + 1) * PAGE_ROWS).map((row) =>
      html("tr", {}, columns.map((column, index) => html("td", { class: classes[index] }, cellContent(table, column, row))))));
  };
}

function cellContent(table, column, row) {
  const cell = DATA.cells[table.cells?.[row]];
  const kind = Array.isArray(column.samples) ? column.samples[row] : column.samples;
  const values = { show: kind, stratum: table.members?.[row], ...(table.names_cells ? {} : { demos: "" }) };
  const text = cell?.counts[kind] ? html("a", { href: samplesLink(cell, values), title: "Show these samples" }, column.texts[row]) : column.texts[row];
  return [text, column.intervals?.[row] && [" ", html("span", { class: "interval" }, `[${column.intervals[row]}]`)]];
}
