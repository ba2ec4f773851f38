// Saves a table, as the reader has filtered and sorted it. The formats are those of files.py and table_markup.py.

function save(name, content, type) {
  const href = URL.createObjectURL(new Blob([content], { type }));
  html("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

const saveButton = (title, click) => html("button", { type: "button", title: `Save as ${title}`, click }, title);
const meaningsOf = (columns) => [...new Set(columns.map((column) => column.meaning).filter(Boolean))];
const escaped = (text, language) => [...text].map((each) => DATA.escapes[language][each] ?? each).join("");

function escapedRows(columns, rows, language) {
  const cell = (column, row) => escaped(column.texts[row], language) + (column.intervals?.[row] ? ` [${escaped(column.intervals[row], language)}]` : "");
  return [columns.map((column) => escaped(column.header, language)), ...rows.map((row) => columns.map((column) => cell(column, row)))];
}

function toCsv({ simulated }, columns, rows) {
  // A spreadsheet runs a cell that starts like a formula; an apostrophe makes it text.
  const quoted = (text) => `"${text.replace(/^(\s*[=+\-@]|[\t\r])/, "'$1").replaceAll('"', '""')}"`;
  const textOrBlank = (column) => [[column.key === "name" ? column.header : column.key, column.texts.map((text) => (text === "–" ? "" : text))]];
  const fields = columns.flatMap((column) => column.fields ?? column.numbers ?? textOrBlank(column));
  const written = (value) => (typeof value === "string" && value ? quoted(value) : value);
  if (simulated) fields.push(["simulated", simulated]);
  return [fields.map(([name]) => quoted(name)), ...rows.map((row) => fields.map(([, values]) => written(values[row])))].map((line) => `${line.join(",")}\n`).join("");
}

function toMarkdown({ title }, columns, rows) {
  const [header, ...body] = escapedRows(columns, rows, "markdown");
  const lines = [header, columns.map((column) => (column.numbers ? "--:" : "---")), ...body].map((line) => `| ${line.join(" | ")} |`);
  const [heading, ...notes] = [title, ...meaningsOf(columns)].map((text) => escaped(text, "markdown"));
  return `${[`### ${heading}`, lines.join("\n"), ...notes].join("\n\n")}\n`;
}

function toLatex({ title }, columns, rows) {
  const [header, ...body] = escapedRows(columns, rows, "latex").map((line) => `${line.join(" & ")} \\\\`);
  const comments = [title, ...meaningsOf(columns)].map((text) => `% ${escaped(text, "latex")}`);
  const start = `\\begin{tabular}{${columns.map((column) => (column.numbers ? "r" : "l")).join("")}}`;
  return `${[...comments, start, "\\toprule", header, "\\midrule", ...body, "\\bottomrule", "\\end{tabular}"].join("\n")}\n`;
}

function tableDownloads(table, columns, shownRows) {
  const formats = [["CSV", "csv", toCsv], ["Markdown", "md", toMarkdown], ["LaTeX", "tex", toLatex]];
  const button = ([title, suffix, write]) => saveButton(title, () => save(`${table.file}.${suffix}`, write(table, columns, shownRows()), "text/plain"));
  return html("span", { class: "downloads" }, formats.map(button));
}
