// Model text reaches the page only as text nodes.
(() => {
  const part = (name) => document.getElementById(`viewer-${name}`);
  if (!part("data")) return;
  const units = JSON.parse(part("data").textContent);
  const FLOOR = -9; // the plot's lowest power of ten
  const SHADED = 1e-3;
  const REASONS = { model: "the model", policy: "the policy", budget: "the budget", context: "a full context" };
  const MARKS = { spike: "spike", attempt: "stop attempt", critique: "rated", trial: "trial answer, confidence" };
  const GLYPHS = { fork: "◆", inject: "▲", critique: "○", trial: "△" };
  const TRIGGERS = {
    eos: "The line is for the end of thinking; this policy watched the end of the answer, shown by dots.",
    boundary: "The line is for the end of thinking; this policy and its threshold are on the boundary signal, shown by dots.",
    landmark: "This policy reads no signal.",
  };

  function fill(node, attributes, children) {
    for (const [key, value] of Object.entries(attributes)) node.setAttribute(key, value);
    node.append(...children);
    return node;
  }
  const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
  const svg = (tag, attributes, ...children) => fill(document.createElementNS(part("plot").namespaceURI, tag), attributes, children);
  const count = (number) => (number ?? 0).toLocaleString("en");
  const brief = (value) => (value && value < 1e-3 ? value.toExponential(1) : String(value));
  const judged = (unit) => unit.metric === "win_rate";
  const stopOf = (sample) => sample.events.findLast(([, kind]) => kind === "stop")?.[0];
  const markOf = (sample, kind) => (kind === "spike" && sample.trigger === "boundary" ? "boundary spike" : MARKS[kind]);
  const outcome = (correct) => (correct === null ? "unknown" : correct ? "right" : "wrong");

  // A sample's tokens in order. Text that its method wrote is one entry, of several tokens.
  function tokensOf(unit, sample) {
    const tokens = [];
    let position = 0;
    for (const [name, end] of sample.path) {
      const branch = unit.branches[name];
      if (branch.writtenTokens) tokens.push({ position, text: branch.written, written: true });
      position += branch.writtenTokens;
      const boundaries = new Map(branch.boundaries);
      for (let i = 0; i < end; i++) tokens.push({ position: position++, text: branch.pieces[i], signal: branch.signal[i], boundary: boundaries.get(i) });
    }
    return tokens;
  }

  function extent(unit, sample) {
    const length = sample.path.reduce((sum, [name, end]) => sum + unit.branches[name].writtenTokens + end, 0);
    return { length, reach: sample.events.reduce((most, [position]) => Math.max(most, position + 1), length) };
  }

  function lane(unit, sample, at) {
    const { length, reach } = extent(unit, sample);
    const stop = stopOf(sample) ?? reach;
    const verdict = judged(unit) ? "unknown" : outcome(sample.correct);
    const bar = svg("svg", { class: verdict },
      svg("rect", { width: at(length), y: 5, height: 10, opacity: 0.22 }),
      svg("rect", { width: at(stop), y: 5, height: 10, opacity: 0.5 }),
      svg("rect", { x: at(stop), width: 3, y: 2, height: 16 }));
    for (const [position, kind] of sample.events) {
      if (Object.hasOwn(GLYPHS, kind)) bar.append(svg("text", { x: at(position), y: 14, class: `glyph ${kind}` }, GLYPHS[kind]));
    }
    const result = judged(unit) ? `preferred ${sample.score ?? "?"}` : `${{ right: "✓", wrong: "✗", unknown: "?" }[verdict]} ${sample.answer ?? "no answer"}`;
    return html("button", { type: "button", class: "lane" }, html("span", { title: sample.name }, sample.name), bar, html("span", { class: verdict }, result));
  }

  function plot(sample, tokens, whole, span, at) {
    const y = (signal) => 8 + (112 * Math.log10(Math.min(1, Math.max(signal, 10 ** FLOOR)))) / FLOOR;
    const parts = [];
    for (let power = 0; power >= FLOOR; power -= 3) {
      parts.push(svg("line", { x2: "100%", y1: y(10 ** power), y2: y(10 ** power), class: "grid" }));
      parts.push(svg("text", { x: -6, y: y(10 ** power) + 4, "text-anchor": "end" }, power ? `1e${power}` : "1"));
    }
    const unit = 10 ** Math.floor(Math.log10(Math.max(span / 6, 1)));
    const step = unit * [1, 2, 5, 10].find((times) => span / (unit * times) <= 7);
    for (let tick = 0; tick <= span; tick += step) parts.push(svg("text", { x: at(tick), y: 138, "text-anchor": "middle" }, count(tick)));
    // A token that the method replaced is not in the text, but its signal is in the events.
    const boundary = sample.trigger === "boundary";
    const replaced = new Map(sample.events.filter(([, kind]) => (kind === "spike" && !boundary) || kind === "attempt").map(([position, , value]) => [position, value]));
    const stop = stopOf(sample) ?? Infinity;
    let line = "", pen = "M";
    for (const { position, signal, written } of tokens) {
      const value = written ? replaced.get(position) : signal;
      if (position <= stop && value != null) line += `${pen}${position},${y(value).toFixed(1)}`;
      pen = written || !line ? "M" : "L";
    }
    const onward = whole.signal.flatMap((value, i) => (value == null ? [] : `${whole.writtenTokens + i},${y(value).toFixed(1)}`));
    const paths = [svg("path", { d: onward.length ? `M${onward.join("L")}` : "", class: "onward" }), svg("path", { d: line })];
    parts.push(svg("svg", { viewBox: `0 0 ${span} 144`, preserveAspectRatio: "none" }, ...paths));
    for (const token of boundary ? tokens : []) {
      // It is read once the paragraph's last token is accepted.
      if (token.boundary != null && token.position < stop) parts.push(svg("circle", { cx: at(token.position + 1), cy: y(token.boundary), r: 2, class: "boundary" }));
    }
    if (sample.threshold) parts.push(svg("line", { x2: "100%", y1: y(sample.threshold), y2: y(sample.threshold), class: boundary ? "threshold of-dots" : "threshold" }));
    for (const [position, kind, value] of sample.events) {
      if (kind === "stop") parts.push(svg("line", { x1: at(position), x2: at(position), y1: 0, y2: 124, class: "stop" }));
      if (kind === "spike" || kind === "attempt") {
        parts.push(svg("circle", { cx: at(position), cy: y(value), r: 3.5, class: kind }, svg("title", {}, `${markOf(sample, kind)} ${brief(value)} at token ${position}`)));
      }
    }
    part("plot").replaceChildren(...parts);
    part("plot-title").textContent = [
      "The signal at each token: blue up to the stop, grey as the model went on by itself.", sample.threshold ? `Dashed: the threshold, ${sample.threshold}.` : "",
      TRIGGERS[sample.trigger] ?? "",
    ].join(" ");
  }

  function write(sample, tokens) {
    const box = part("text");
    const events = sample.events.filter(([, kind]) => kind !== "inject").sort((a, b) => a[0] - b[0]);
    let next = 0, plain = "";
    const put = (node) => { box.append(plain, node); plain = ""; };
    const markUpTo = (position) => {
      for (; next < events.length && events[next][0] <= position; next++) {
        const [at, kind, value] = events[next];
        const words = Object.hasOwn(MARKS, kind) ? `${markOf(sample, kind)} ${brief(value)}` : kind;
        put(html("span", { class: kind === "stop" ? "mark stop" : "mark", title: `token ${at}` }, words));
      }
    };
    box.replaceChildren();
    for (const token of tokens) {
      markUpTo(token.position);
      if (token.written) put(html("span", { class: "written", title: "written by the method" }, token.text));
      else if (token.signal > SHADED) {
        const style = `background: rgb(230 159 0 / ${0.75 + 0.2 * Math.log10(token.signal)})`;
        put(html("span", { style, title: `signal ${brief(token.signal)} at token ${token.position}` }, token.text));
      } else plain += token.text;
    }
    markUpTo(Infinity);
    box.append(plain);
  }

  function listCandidates(sample) {
    const rows = sample.candidates.map((each) => html("tr", {},
      html("td", {}, each.chosen ? "→" : ""), html("td", { class: "number" }, count(each.position)),
      html("td", { class: outcome(each.correct) }, `${each.correct ? "✓" : "✗"} ${each.answer ?? "no answer"}`), html("td", {}, each.text)));
    const head = html("tr", {}, ...["picked", "after token", "answer", "text"].map((title) => html("th", {}, title)));
    const caption = html("caption", {}, `Candidates, picked by ${sample.pick}`);
    part("candidates").replaceChildren(...(rows.length ? [html("table", {}, caption, html("thead", {}, head), html("tbody", {}, ...rows))] : []));
  }

  function showSample(unit, sample, span, at) {
    const tokens = tokensOf(unit, sample);
    const hasText = tokens.length > 0;
    const verdict = judged(unit) ? `The judge's preference for it is ${sample.score ?? "not known yet"}`
      : `${{ right: "Right", wrong: "Wrong", unknown: "No verdict" }[outcome(sample.correct)]}: it gave ${sample.answer ?? "no answer"}`;
    const reason = Object.hasOwn(REASONS, sample.stop_reason) ? REASONS[sample.stop_reason] : sample.stop_reason;
    part("name").textContent = sample.name;
    part("verdict").textContent = `${verdict}. Stopped by ${reason}${sample.truncated ? ", and cut off" : ""}; ${count(sample.total_tokens)} tokens in all.`;
    part("small-print").textContent = [
      hasText ? `Shaded tokens have a signal above ${SHADED}; blue text was written by the method.` : "Only the start of the response is shown: its trace is too long for this page, or is stored without text.",
      sample.byConfidence ? "A mark shows the likeliest rating, but this policy goes by the probability of a 5." : "",
      sample.omittedEvents ? `${count(sample.omittedEvents)} marks are left out.` : "",
      sample.omittedCandidates ? `${count(sample.omittedCandidates)} candidates are left out.` : "",
      `Sample ${sample.sample_id}.`,
    ].join(" ");
    if (hasText) write(sample, tokens);
    else part("text").textContent = sample.response;
    plot(sample, tokens, unit.branches[sample.path[0]?.[0]] ?? { signal: [] }, span, at);
    listCandidates(sample);
  }

  let lastName;
  function showUnit(index) {
    const unit = units[index];
    const span = Math.max(1, ...unit.samples.map((sample) => extent(unit, sample).reach));
    const at = (position) => `${(100 * position) / span}%`;
    part("unit").value = index;
    part("about").textContent = [
      unit.group, `demos=${unit.demos}`, unit.ending, judged(unit) ? "" : `gold answer: ${unit.gold}`,
      unit.samples.length > 17 ? `scroll the bars for all ${unit.samples.length}` : "",
      unit.omitted ? `${count(unit.omitted)} more configurations are not shown` : "",
    ].filter(Boolean).join(" · ");
    const prompt = unit.prompt ?? "";
    part("prompt").textContent = prompt;
    part("question").textContent = prompt.length > 500 ? `…${prompt.slice(-500)}` : prompt;
    part("question").hidden = !prompt;
    part("question").scrollTop = part("question").scrollHeight;
    part("prompt-fold").hidden = prompt.length <= 500;
    const lanes = unit.samples.map((sample) => lane(unit, sample, at));
    lanes.forEach((button, i) => button.addEventListener("click", () => {
      for (const other of lanes) other.setAttribute("aria-pressed", other === button);
      lastName = unit.samples[i].name;
      showSample(unit, unit.samples[i], span, at);
    }));
    part("lanes").replaceChildren(...lanes);
    lanes[Math.max(0, unit.samples.findIndex((sample) => sample.name === lastName))].click();
  }

  units.forEach((unit, index) => {
    if (unit.group !== units[index - 1]?.group) part("unit").append(html("optgroup", { label: unit.group }));
    const right = unit.samples.filter((sample) => sample.correct).length;
    const tally = judged(unit) ? "" : unit.samples.length > 1 ? `: ${right} of ${unit.samples.length} right` : right ? ": right" : ": wrong";
    const title = `Instance ${unit.instance_id}, seed ${unit.seed}${unit.demos ? `, ${unit.demos} demos` : ""}${tally}`;
    part("unit").lastChild.append(html("option", { value: index }, title));
  });
  const move = (by) => showUnit((Number(part("unit").value) + by + units.length) % units.length);
  part("unit").addEventListener("change", () => move(0));
  part("previous").addEventListener("click", () => move(-1));
  part("next").addEventListener("click", () => move(1));
  showUnit(0);
})();
