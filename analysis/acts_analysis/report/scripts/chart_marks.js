// Every mark of a chart names itself, to a pointer, a finger and the arrow keys.

const REACH = 24; // pixels from the pointer to the mark that it means
const TIP_MARKS = 6;

const plainNumber = (value) => (Math.abs(value) >= 100 ? count(Math.round(value)) : String(Number(value.toPrecision(3))));
// By the style of the axis that a value is on.
const FORMS = {
  percent: (value) => `${(100 * value).toFixed(1)}%`,
  points: (value) => `${value > 0 ? "+" : ""}${(100 * value).toFixed(1)}`,
  log2: (value) => plainNumber(2 ** value),
  "log2-after-zero": (value, axis) => (value === axis.values[0] ? "0" : plainNumber(2 ** value)),
  numbered: (value) => value.slice(3),
};

function describe(datum, encoding) {
  const written = (channel, value) => FORMS[channel.axis?.style]?.(value, channel.axis) ?? (typeof value === "number" ? plainNumber(value) : String(value));
  const channels = [encoding.x, encoding.y, datum.text == null && encoding.color].filter((each) => each?.field && !["name", "method"].includes(each.field) && datum[each.field] != null);
  const measure = channels.findLast((each) => each.type === "quantitative");
  const [low, high] = [datum.low ?? datum.ci_low, datum.high ?? datum.ci_high];
  const lines = channels.map((channel) => {
    const title = channel.axis?.title ?? channel.title ?? channel.legend?.title ?? (channel.type === "quantitative" && channel.field);
    const interval = channel === measure && low != null && high != null ? ` [${written(channel, low)}, ${written(channel, high)}]` : "";
    return `${title ? `${title.replace(" (log scale)", "")}: ` : ""}${written(channel, datum[channel.field])}${interval}`;
  });
  return { name: datum.name, text: [...lines, datum.text].filter((line) => line != null).join(" · ") };
}

// `encodings` are those of the units, which are named u0, u1 and so on.
function marksOf(chart, encodings) {
  const marks = new Map();
  for (const node of chart.querySelectorAll(".role-mark:is(.mark-symbol, .mark-rect) > path")) {
    const { datum, mark } = node.__data__;
    const encoding = encodings[mark.name.match(/^u(\d+)/)?.[1]];
    if (!encoding || encoding.y?.scale === null) continue; // a key has no scale
    const about = describe(datum, encoding);
    const label = [about.name, about.text].filter(Boolean).join(": ");
    if (label && !marks.has(label)) marks.set(label, { ...about, node: filled(node, { role: "img", "aria-label": label }, []) });
  }
  return [...marks.values()];
}

function nearest(marks, x, y) {
  const distances = marks.map(({ node }) => {
    const box = node.getBoundingClientRect();
    if (node.parentNode.matches(".mark-symbol")) return Math.hypot(box.x + box.width / 2 - x, box.y + box.height / 2 - y);
    return Math.hypot(Math.max(box.left - x, 0, x - box.right), Math.max(box.top - y, 0, y - box.bottom));
  });
  const least = distances.reduce((a, b) => Math.min(a, b), REACH);
  return marks.filter((_, index) => distances[index] <= least + 0.5);
}

function pointAt(marks, hint = "") {
  const tip = byId("tip");
  for (const node of document.querySelectorAll(".pointed")) node.classList.remove("pointed");
  tip.hidden = !marks.length;
  if (!marks.length) return;
  marks[0].node.classList.add("pointed");
  const lines = marks.slice(0, TIP_MARKS).map(({ name, text }) => html("p", {}, name != null && html("b", {}, name), text));
  const more = marks.length > TIP_MARKS ? `And ${count(marks.length - TIP_MARKS)} more at this point. ` : "";
  put(tip, lines, (more || hint) && html("p", { class: "note" }, more, hint));
  tip.style.left = 0; // so that it is measured at its full width
  const [box, own] = [marks[0].node, tip].map((node) => node.getBoundingClientRect());
  tip.style.left = `${Math.max(8, Math.min(box.right + 10, innerWidth - own.width - 24))}px`;
  tip.style.top = `${box.bottom + own.height + 16 > innerHeight ? Math.max(0, box.top - own.height - 8) : box.bottom + 8}px`;
}

// `view.marks` are the chart's present ones, and `linkOf` gives the address of a mark's samples, if it has any.
function listenTo(chart, view, linkOf) {
  let pointed = [], place = -1, isRepeat = false;
  const link = () => pointed.length && linkOf(pointed[0]);
  const point = (marks, verb) => {
    pointed = marks;
    chart.classList.toggle("linked", Boolean(link()));
    pointAt(marks, link() ? `${verb} for its samples.` : "");
  };
  const follow = () => link() && (location.hash = link());
  chart.addEventListener("pointermove", (event) => event.pointerType === "mouse" && point(nearest(view.marks, event.x, event.y), "Click"));
  chart.addEventListener("pointerdown", (event) => {
    const marks = nearest(view.marks, event.x, event.y);
    isRepeat = event.pointerType === "mouse" || marks[0] === pointed[0]; // a first tap only names the mark
    point(marks, event.pointerType === "mouse" ? "Click" : "Tap again");
  });
  chart.addEventListener("click", () => isRepeat && follow());
  chart.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && point([]));
  chart.addEventListener("blur", () => point([]));
  chart.addEventListener("keydown", (event) => {
    const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
    if (event.key === "Enter") follow();
    if (event.key === "Escape") point([]);
    if (!step || event.altKey || !view.marks.length) return;
    event.preventDefault();
    place = Math.max(0, Math.min(view.marks.length - 1, place + step));
    view.marks[place].node.scrollIntoView({ block: "nearest", inline: "nearest" });
    point([view.marks[place]], "Press Enter");
  });
}
