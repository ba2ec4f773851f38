// A page of samples, as a table.

const CHANGES = { lost: "worse", lost_to_nearest: "worse", won: "better", won_over_nearest: "better", differs: "another answer" };
const REMARKS = { stopped: "stopped", cut: "cut off", uncounted: "not counted" };

const nameOf = (sample) => CELLS.get(cellKey(sample))?.name ?? sample.label;
const outcomeOf = (correct) => (correct == null ? "unknown" : correct ? "right" : "wrong");
const answerOf = (each) => `${each.correct == null ? "" : each.correct ? "✓ " : "✗ "}${each.answer ?? "no answer"}`;

function resultOf(sample) {
  if (sample.error) return html("span", { class: "wrong" }, sample.kinds.includes("failed") ? "failed" : "no verdict");
  if (sample.metric === "win_rate") return sample.score == null ? "not judged yet" : `preferred ${Math.round(100 * sample.score)}%`;
  // Another harness's file may have verdicts alone.
  const words = sample.answer != null || sample.response != null ? clip(answerOf(sample), 40) : { right: "✓ right", wrong: "✗ wrong" }[outcomeOf(sample.correct)];
  return html("span", { class: outcomeOf(sample.correct) }, words ?? "no verdict");
}

function remarksOn(sample) {
  const remarks = Object.entries(REMARKS).filter(([kind]) => sample.kinds.includes(kind));
  return remarks.map(([, words]) => words).join(", ");
}

function changeOf(sample) {
  const kinds = CHANGES[given("show")] && sample.kinds.includes(given("show")) ? [given("show")] : ["lost", "won", "differs"];
  return CHANGES[kinds.find((kind) => sample.kinds.includes(kind))];
}

// `first` is the leading column, as [header, content of a sample].
function sampleTable(samples, first, { withInstance }) {
  const longest = Math.max(1, ...samples.map((sample) => sample.total_tokens ?? 0));
  const varies = (name) => samples.some((sample) => sample[name] !== samples[0][name]);
  const tokens = ({ total_tokens: spent }) => spent != null && [html("span", { class: "bar", style: `width: ${(60 * spent) / longest}px` }), count(spent)];
  const ending = ({ response }) => response && highlighted(response.length > 90 ? `…${response.slice(-90)}` : response, given("find"));
  const columns = [
    [...first, ""],
    ...["model", "task", "seed", "ordering"].filter(varies).map((name) => [name, (sample) => clip(String(sample[name]), 60), ""]),
    ["configuration", nameOf, "long"],
    ["result", resultOf, ""],
    withInstance && ["gold", ({ gold, metric }) => metric !== "win_rate" && gold && clip(gold, 24), ""],
    ["against the baseline", changeOf, ""],
    ["generated tokens", tokens, "number"],
    ["remark", remarksOn, ""],
    withInstance && ["end of the response", ending, "excerpt ending"],
  ].filter((column) => column && samples.some(column[1]));
  const isOpen = (sample) => [given("left"), given("right")].includes(sample.sample_id);
  const row = (sample) => html("tr", { class: isOpen(sample) && "open" }, columns.map(([, content, kind]) => html("td", { class: kind }, content(sample))));
  const head = html("tr", {}, columns.map(([header, , kind]) => html("th", { scope: "col", class: kind === "number" && kind }, header)));
  return samples.length ? html("div", { class: "scroll" }, html("table", {}, html("thead", {}, head), html("tbody", {}, samples.map(row)))) : null;
}
