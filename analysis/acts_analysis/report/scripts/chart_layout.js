// Fits a Vega-Lite chart into a narrow place by laying it out anew. Text never shrinks.

const CHARACTER = 5.8; // pixels, in an axis's label
const AXIS_ROOM = 72; // beside a plot
const SYMBOL_ROOM = 30; // before a label of a legend
const NAMED_ROW = 32; // the height of a row with its name above it

const partsOf = (spec) => spec.layer ?? spec.hconcat ?? spec.vconcat ?? spec.concat ?? [];

// Gives each unit of a chart, with the encoding that it has in full.
function unitsOf(spec, inherited = {}) {
  const encoding = { ...inherited, ...spec.encoding };
  return spec.mark ? [{ unit: spec, encoding }] : partsOf(spec).flatMap((part) => unitsOf(part, encoding));
}

function narrow(spec, width) {
  stack(spec, width);
  const { config } = spec;
  const labelLimit = width - AXIS_ROOM - SYMBOL_ROOM; // a legend starts where its plot does
  config.axis.titleLimit = config.title.limit = width - 40;
  config.text = { limit: labelLimit };
  Object.assign(config.legend, { labelLimit, titleLimit: labelLimit, layout: { bottom: { direction: "vertical" } } });
  for (const channel of unitsOf(spec).flatMap(({ encoding }) => Object.values(encoding))) {
    if (channel.legend) Object.assign(channel.legend, { orient: "bottom", columns: legendColumns(channel), labelLimit });
    if (channel.axis?.orient === "top") channel.axis.offset = 8; // room for the first row's name
    if (channel.axis?.values) channel.axis.labelOverlap = true;
  }
}

const legendColumns = (channel) => (Array.isArray(channel.scale?.domain) && channel.scale.domain.every((name) => String(name).length < 20) ? 2 : 1);

// Puts plots under one another, each no wider than `width`.
function stack(spec, width) {
  if (spec.layer || spec.mark) return fitPlot(spec, width);
  spec.vconcat = partsOf(spec);
  for (const key of ["hconcat", "concat", "columns"]) delete spec[key];
  for (const part of spec.vconcat) stack(part, width);
}

function fitPlot(plot, width) {
  const units = unitsOf(plot);
  const rowAxes = units.map(({ encoding }) => encoding.y?.axis).filter((axis) => axis?.style === "rows");
  const isMap = units.some(({ unit }) => unit.mark.type === "rect");
  const hasNamesAbove = rowAxes.length && !isMap;
  // A layer may have a size of its own, which would win.
  for (const part of [plot, ...(plot.layer ?? [])]) {
    if (hasNamesAbove) Object.assign(part, { width: Math.min(width - 40, 640), height: { step: NAMED_ROW } });
    else if (typeof (part.width ?? 0) === "number" && (part.width || part === plot)) part.width = Math.min(part.width ?? width, width - AXIS_ROOM);
  }
  for (const axis of rowAxes) {
    axis.labelExpr = `truncate(datum.label, ${Math.floor((hasNamesAbove ? width - 40 : width / 2.5) / CHARACTER)}, 'center')`;
    if (hasNamesAbove) Object.assign(axis, { labels: true, labelAlign: "left", labelBaseline: "bottom", labelPadding: 0, labelOffset: -7 });
  }
}
