// The signal at each token of a trace, with the policy's threshold, probes and stop.

const FLOOR = -9; // the plot's lowest power of ten
const GLYPHS = { fork: "◆", inject: "▲", critique: "○", trial: "△", probe: "□" };
const GLYPH_WORDS = { fork: "fork", inject: "text written in", critique: "critique", trial: "trial answer", probe: "probe" };
const TRIGGERS = {
  eos: "This policy watched the end of the answer, shown by dots.",
  boundary: "This policy and its threshold are on the boundary signal, shown by dots.",
  landmark: "This policy reads no signal.",
};

const reachOf = (trace) => Math.max(1, trace.length, (trace.events.at(-1)?.[0] ?? 0) + 1);
const signalHeight = (signal) => 14 + (108 * Math.log10(Math.min(1, Math.max(signal, 10 ** FLOOR)))) / FLOOR;

function plotAxes(span, at) {
  const powers = [0, -3, -6, -9].map((power) => [
    svg("line", { x2: "100%", y1: signalHeight(10 ** power), y2: signalHeight(10 ** power), class: "grid" }),
    svg("text", { x: -6, y: signalHeight(10 ** power) + 4, "text-anchor": "end" }, power ? `1e${power}` : "1"),
  ]);
  const unit = 10 ** Math.floor(Math.log10(Math.max(span / 6, 1)));
  const step = unit * [1, 2, 5, 10].find((times) => span / (unit * times) <= 7);
  const ticks = Array.from({ length: Math.floor(span / step) + 1 }, (_, index) => index * step);
  return [powers, ticks.map((tick) => svg("text", { x: at(tick), y: 139, "text-anchor": "middle" }, count(tick)))];
}

function signalLine(sample, trace, span) {
  // A token that the method replaced is not in the text, but its signal is in the events.
  const replaced = new Map(trace.events.filter(([, kind]) => kind === "attempt" || (kind === "spike" && sample.trigger !== "boundary")).map(([position, , value]) => [position, value]));
  const stop = stopOf(trace.events) ?? Infinity;
  let line = "", pen = "M";
  for (const { position, signal, isWritten } of trace.tokens) {
    const value = isWritten ? replaced.get(position) : signal;
    if (position <= stop && value != null) line += `${pen}${position},${signalHeight(value).toFixed(1)}`;
    pen = isWritten || !line ? "M" : "L";
  }
  return svg("svg", { viewBox: `0 0 ${span} 146`, preserveAspectRatio: "none" }, svg("path", { d: line }));
}

// Both panes are given the same `span` of tokens. A click on an event calls `reveal` with its position.
function tracePlot(sample, trace, span, reveal) {
  const at = (position) => `${(100 * position) / span}%`;
  const stop = stopOf(trace.events) ?? Infinity;
  // The boundary signal is read once the paragraph's last token is accepted.
  const readings = sample.trigger === "boundary" ? trace.tokens.filter((token) => token.boundary != null && token.position < stop) : [];
  const events = trace.events.map(([position, kind, value]) => {
    const [x, title] = [at(position), svg("title", {}, `${markWords(sample, kind, value)} at token ${position}`)];
    const common = { "data-position": position, click: () => reveal(position) };
    if (kind === "stop") return svg("line", { ...common, x1: x, x2: x, y1: 0, y2: 126, class: "stop" }, title);
    if (Object.hasOwn(GLYPHS, kind)) return svg("text", { ...common, x, y: 8, class: `glyph ${kind}` }, GLYPHS[kind], title);
    return svg("circle", { ...common, cx: x, cy: signalHeight(value), r: 3.5, class: kind }, title);
  });
  const threshold = sample.threshold && signalHeight(sample.threshold);
  const plot = svg("svg", { class: "plot", role: "img", "aria-label": "The signal at each token" },
    plotAxes(span, at),
    signalLine(sample, trace, span),
    readings.map((token) => svg("circle", { cx: at(token.position + 1), cy: signalHeight(token.boundary), r: 2, class: "boundary" })),
    threshold ? svg("line", { x2: "100%", y1: threshold, y2: threshold, class: "threshold" }) : null,
    events);
  const key = Object.keys(GLYPHS).filter((kind) => trace.events.some((event) => event[1] === kind)).map((kind) => `${GLYPHS[kind]} ${GLYPH_WORDS[kind]}.`);
  const words = ["The model's chance of stopping, at each token.", sample.threshold && `Dashed: the threshold, ${sample.threshold}.`, TRIGGERS[sample.trigger], ...key];
  return [plot, html("p", { class: "note" }, words.filter(Boolean).join(" "))];
}
