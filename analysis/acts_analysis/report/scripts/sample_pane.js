// One sample in full: its verdict, its signal, its text and its votes.

const REASONS = { model: "the model", policy: "the policy", budget: "the budget", context: "a full context" };
const QUESTION = 500; // characters at the end of a prompt, which are shown unfolded

function verdictOf(sample) {
  const parts = { think_tokens: "thinking", answer_tokens: "answer", probe_tokens: "probes" };
  const split = Object.entries(parts).filter(([name]) => sample[name]).map(([name, words]) => `${count(sample[name])} ${words}`);
  return [
    !sample.error && sample.answer != null && sample.metric !== "win_rate" && "Answer: ",
    resultOf(sample),
    sample.stop_reason && ` · stopped by ${Object.hasOwn(REASONS, sample.stop_reason) ? REASONS[sample.stop_reason] : sample.stop_reason}`,
    sample.truncated && ", and cut off",
    sample.total_tokens != null && ` · ${counted(sample.total_tokens, "generated token")}`,
    split.length > 1 && ` (${split.join(" + ")})`,
  ];
}

function votesOf(sample, shown, side) {
  if (sample.candidates.length < 2) return null;
  const answers = [...Map.groupBy(sample.candidates, (each) => each.answer ?? "no answer")].sort((a, b) => b[1].length - a[1].length);
  const hasScores = sample.candidates.some((each) => each.score != null);
  const hasThought = sample.candidates.some((each) => each.position);
  const row = (each, index) => html("tr", { class: index === shown && "open" },
    html("td", {}, html("a", { href: changed({ [`${side}-trace`]: index }), "data-control": `trace ${index}` }, index + 1), index === sample.chosen && " picked"),
    html("td", { class: outcomeOf(each.correct) }, clip(answerOf(each), 40)),
    hasThought && html("td", { class: "number" }, count(each.position)),
    hasScores && html("td", { class: "number" }, each.score == null ? "–" : brief(each.score)),
    html("td", { class: "excerpt" }, each.text?.length > 40 ? `…${each.text.slice(-40)}` : each.text));
  const headers = ["trace", "answer", hasThought && "thinking tokens", hasScores && "score", "ending"].filter(Boolean);
  const tally = answers.slice(0, 8).map(([answer, votes]) => `${votes.length} for ${clip(answer, 24)}`).join(", ");
  return html("div", { class: "scroll" }, html("table", { class: "votes" },
    html("caption", {}, `Picked by ${sample.pick}: ${tally}${answers.length > 8 ? ", and others" : ""}`),
    html("thead", {}, html("tr", {}, headers.map((header) => html("th", { scope: "col" }, header)))),
    html("tbody", {}, sample.candidates.map(row))));
}

function smallPrint(sample, trace) {
  return html("p", { class: "note" },
    trace.prompt == null && !sample.error && ["Its trace is not ", IS_SERVED ? "stored. " : ["in this page, or is not stored. ", elsewhere(), " "]],
    sample.by_confidence && trace.events.some(([, kind]) => kind === "critique") && "A mark shows the likeliest rating, but this policy goes by the probability of a 5. ",
    sample.omitted_events && `${count(sample.omitted_events)} marks are left out. `,
    `Sample ${sample.sample_id}.`);
}

// `other` is the trace in the other pane, if there is one.
function showPane(side, sample, trace, other) {
  const pane = byId(`pane-${side}`);
  const reveal = (mark) => mark && (text.scrollTop = mark.offsetTop - text.clientHeight / 3);
  const span = Math.max(reachOf(trace), other ? reachOf(other) : 1);
  const alone = sample.error ?? (trace.index === sample.chosen || !sample.candidates.length ? sample.response : sample.candidates[trace.index].text);
  const text = trace.tokens.length ? traceText(sample, trace, sharedStart(trace, other), given("find")) : html("pre", { tabindex: 0, hidden: alone == null && "" }, highlighted(alone ?? "", given("find")));
  const hasSignal = trace.tokens.some((token) => token.signal != null);
  const details = [GROUPS.has("model") && sample.model, `seed ${sample.seed}`, sample.demos > 1 && `ordering ${sample.ordering}`, sample.candidates.length > 1 && `trace ${trace.index + 1} of ${sample.candidates.length}`];
  keepingFocus(pane, () => put(pane,
    html("div", {},
      html("h4", {}, nameOf(sample), " ", DATA.simulated.includes(sample.model) && html("span", { class: "badge simulated" }, "simulated"), html("span", { class: "detail" }, details.filter(Boolean).join(" · "))),
      html("p", {}, verdictOf(sample))),
    html("div", {}, hasSignal && tracePlot(sample, trace, span, (position) => reveal(text.querySelector(`[data-position="${position}"]`)))),
    html("div", {}, text),
    html("div", {}, votesOf(sample, trace.index, side), smallPrint(sample, trace))));
  reveal(text.querySelector("mark") ?? text.querySelector(".parting") ?? text.querySelector(".stop"));
}

function promptOf(prompt) {
  const isLong = prompt.length > QUESTION;
  const ending = html("pre", { class: "ending", tabindex: 0, "aria-label": "The prompt" }, highlighted(isLong ? `…${prompt.slice(-QUESTION)}` : prompt, given("find")));
  const whole = isLong && html("details", { class: "folded" }, html("summary", {}, "The whole prompt"), html("pre", { tabindex: 0 }, highlighted(prompt, given("find"))));
  return [whole, ending];
}

// `prompts` are those of the panes. Where they differ, each stands above its own.
function showQuestion(sample, prompts) {
  const gold = sample.gold != null && (sample.metric === "win_rate" || sample.gold.length > 200
    ? html("details", { class: "folded" }, html("summary", {}, "The reference"), html("pre", { tabindex: 0 }, sample.gold))
    : html("p", {}, "Gold answer: ", html("b", {}, sample.gold)));
  const named = (prompt, index) => html("div", {}, html("p", { class: "note" }, `The prompt of the ${index ? "second" : "first"} sample`), prompt == null ? "It is not here." : promptOf(prompt));
  const shown = new Set(prompts).size > 1 ? html("div", { class: "panes" }, prompts.map(named)) : prompts[0] && promptOf(prompts[0]);
  for (const ending of put(byId("sample-question"), shown, gold).querySelectorAll(".ending")) ending.scrollTop = ending.scrollHeight;
}
