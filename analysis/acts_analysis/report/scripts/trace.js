// A trace as tokens, and as text with what the method saw and did marked in place.

const SHADED = 1e-3; // the lowest signal that is shaded, unless a policy's threshold is lower
const MARKS = { spike: "spike", attempt: "stop attempt", critique: "rated", trial: "trial answer, confidence" };

const brief = (value) => (value && value < 1e-3 ? value.toExponential(1) : String(Number(value.toPrecision(3))));
const stopOf = (events) => events.findLast(([, kind]) => kind === "stop")?.[0];
const asPattern = (text) => new RegExp(text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "gi");

function markWords(sample, kind, value) {
  const words = kind === "spike" && sample.trigger === "boundary" ? "boundary spike" : (MARKS[kind] ?? kind);
  return value == null ? words : `${words} ${brief(value)}`;
}

// Gives [name, tokens read] for the branches from the prompt to a candidate's end, or null if the tree lacks any.
function pathTo(tree, candidate) {
  const path = [];
  for (let [name, end] = [candidate?.branch_id, candidate?.end]; name !== null; { parent: name, offset: end } = tree[name]) {
    if (!Object.hasOwn(tree, name) || end > tree[name].pieces.length) return null;
    path.unshift([name, end]);
  }
  return path;
}

const textOf = (tree, path) => path.map(([name, end]) => tree[name].written + tree[name].pieces.slice(0, end).join("")).join("");

// Reads one candidate's trace. Text that the method wrote is one entry of `tokens`, however long.
function readTrace(sample, tree, index) {
  const [candidate, isOwn] = [sample.candidates[index], index === sample.own];
  const path = pathTo(tree, candidate);
  const events = sample.events.filter(([position, kind]) => isOwn || (position <= candidate.position && kind !== "stop"));
  const trace = { index, tokens: [], trials: new Map(), events: events.toSorted((a, b) => a[0] - b[0]), length: 0, prompt: path && tree[path[0][0]].written };
  const trials = Map.groupBy(Object.values(tree).filter((branch) => branch.kind === "trial"), (branch) => branch.parent);
  for (const [name, end] of path?.slice(1) ?? []) {
    const branch = tree[name];
    if (branch.written_tokens) trace.tokens.push({ position: trace.length, text: branch.written, isWritten: true });
    trace.length += branch.written_tokens;
    for (const trial of trials.get(name) ?? []) if (trial.offset <= end) trace.trials.set(trace.length + trial.offset, trial.pieces.join(""));
    const boundaries = new Map(branch.boundaries);
    for (let i = 0; i < end; i++) {
      const signal = branch.signal[i] == null ? null : Number((10 ** (-branch.signal[i] / DATA.levels)).toPrecision(2));
      trace.tokens.push({ position: trace.length++, text: branch.pieces[i], signal, boundary: boundaries.get(i) });
    }
  }
  return trace;
}

// Counts the first entries that two traces have in common.
function sharedStart(trace, other) {
  const index = trace.tokens.findIndex((token, i) => token.text !== other?.tokens[i]?.text);
  return index < 0 ? trace.tokens.length : index;
}

// Gives a function that marks the searched text in each next piece of `whole`, also where a match spans pieces.
function highlighter(whole, find) {
  const matches = find ? [...whole.matchAll(asPattern(find))].map((match) => [match.index, match.index + match[0].length]) : [];
  let read = 0, next = 0;
  return (piece) => {
    const [parts, end] = [[], read + piece.length];
    while (read < end) {
      const [from, to] = matches[next] ?? [end, end];
      const until = Math.min(end, read < from ? from : to);
      parts.push(read < from ? whole.slice(read, until) : html("mark", {}, whole.slice(read, until)));
      if ((read = until) >= to) next++;
    }
    return parts;
  };
}

const highlighted = (text, find) => highlighter(text, find)(text);

const signalOf = (sample, token) => (sample.trigger === "boundary" ? Math.max(token.signal, token.boundary ?? 0) : token.signal);

// Shading alone would not show on a newline, which is where most spikes are. So blank text gets a glyph.
function shaded(token, value, parts) {
  const style = `--strength: ${Math.max(0.2, 0.8 + 0.2 * Math.log10(value))}`;
  const title = `${value === token.boundary ? "boundary signal" : "signal about"} ${brief(value)} at token ${token.position}`;
  const glyphOf = (text) => (text.startsWith("\n") ? "↵" : !text.trim() && "␣");
  return token.text.split(/(?=\n)/).map((text) => html("span", { class: "signal", style, title, "data-glyph": glyphOf(text) }, parts(text)));
}

// The first `shared` entries are grey, since the trace beside it has them too.
function traceText(sample, trace, shared, find) {
  const parts = highlighter(trace.tokens.map((token) => token.text).join(""), find);
  const events = trace.events.filter(([, kind]) => kind !== "inject"); // the written text is its own mark
  const [before, after] = [[], []];
  let next = 0, plain = "", nodes = shared ? before : after;
  const add = (make = () => null) => {
    nodes.push(parts(plain), make());
    plain = "";
  };
  const markUpTo = (position) => {
    for (; next < events.length && events[next][0] <= position; next++) {
      const [at, kind, value] = events[next];
      const answer = kind === "trial" && trace.trials.has(at) ? `: ${clip(trace.trials.get(at).trim(), 60)}` : "";
      add(() => html("span", { class: `mark ${kind}`, title: `at token ${at}`, "data-position": at }, markWords(sample, kind, value) + answer));
    }
  };
  trace.tokens.forEach((token, index) => {
    if (index === shared && shared) {
      add(() => html("span", { class: "mark parting" }, "they part here"));
      nodes = after;
    }
    markUpTo(token.position);
    if (token.isWritten) add(() => html("span", { class: "written", title: "written by the method" }, parts(token.text)));
    else if (signalOf(sample, token) > Math.min(SHADED, sample.threshold ?? 1)) add(() => shaded(token, signalOf(sample, token), parts));
    else plain += token.text;
  });
  markUpTo(Infinity);
  add();
  return html("pre", { tabindex: 0, "aria-label": "The trace" }, html("span", { class: "shared" }, before), after);
}
