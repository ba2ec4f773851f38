// Draws the figures of the open section, with only the configurations that the reader chose.

const PHONE = 560; // pixels, below which no chart fits as it is
const AT_ONCE = 8; // figures; the others are drawn as they come into sight
// With `ast`, Vega interprets its expressions, and turns no text into code.
const VEGA = { mode: "vega-lite", ast: true, renderer: "svg", actions: false, tooltip: false, defaultStyle: false, hover: false, logLevel: 1 };

const chartViews = new WeakMap();
const chartsInSight = new IntersectionObserver((entries) => entries.forEach((entry) => entry.isIntersecting && drawFigure(entry.target)), { rootMargin: "600px" });
let lastDrawing = Promise.resolve();

async function showFigures() {
  const boxes = [...here.section.querySelectorAll("figure")].filter((box) => !box.closest("[hidden]"));
  chartsInSight.disconnect();
  for (const box of boxes.slice(AT_ONCE)) chartsInSight.observe(box);
  await Promise.all(boxes.slice(0, AT_ONCE).map(drawFigure));
}

// One at a time, with a pause for the reader's input between them.
function drawFigure(box) {
  const drawing = lastDrawing.then(() => new Promise(setTimeout)).then(() => box.checkVisibility() && redraw(box));
  return (lastDrawing = drawing.catch(reportError));
}

function chartView(box, figure) {
  const view = { marks: [], cells: new Map(figure.cells.map(([name, number]) => [name, DATA.cells[number]])) };
  listenTo(box.querySelector(".chart"), view, ({ name }) => {
    const cell = view.cells.get(name);
    return cell?.counts.counted && figure.names_cells && samplesLink(cell, { show: "counted" });
  });
  const name = figure.file.split("/").pop();
  const saveSvg = async () => {
    const title = [figure.title, view.part].filter(Boolean).join(" · ");
    const drawn = await vegaEmbed(html("div"), { ...specOf(figure, view.leftOut), ...(title && { title }) }, VEGA);
    save(`${name}.svg`, await drawn.view.toSVG(), "image/svg+xml");
    drawn.finalize();
  };
  const savePdf = () => save(`${name}.pdf`, Uint8Array.from(atob(figure.pdf), (each) => each.charCodeAt()), "application/pdf");
  const pdf = IS_SERVED ? html("a", { href: `${figure.file}.pdf`, download: "" }, "PDF") : figure.pdf && saveButton("PDF", savePdf);
  view.pdf = pdf && filled(pdf, { title: "Save as PDF, whatever is chosen above" }, ["PDF"]);
  put(box.querySelector(".downloads"), saveButton("SVG", saveSvg), pdf);
  return view;
}

function specOf(figure, leftOut) {
  const spec = structuredClone({ ...figure.spec, config: DATA.theme });
  for (const [key, rows] of Object.entries(spec.datasets)) spec.datasets[key] = rows.filter((row) => !leftOut.has(row.name));
  return spec;
}

async function redraw(box) {
  const figure = DATA.figures[box.dataset.figure];
  if (!chartViews.has(box)) chartViews.set(box, chartView(box, figure));
  const [view, chart, passes] = [chartViews.get(box), box.querySelector(".chart"), configurationTest()];
  const matching = [...view.cells.keys()].filter((name) => passes(view.cells.get(name)));
  const shown = new Set(matching.slice(0, figure.most ?? Infinity));
  const width = box.clientWidth;
  if (view.state === (view.state = JSON.stringify([width, [...shown]]))) return;
  view.leftOut = new Set([...view.cells.keys()].filter((name) => !shown.has(name)));
  view.part = view.leftOut.size ? `${count(shown.size)} of ${counted(view.cells.size, "configuration")}` : "";
  const more = shown.size < matching.length ? "; choose a method or a setting to see others" : "";
  box.querySelector(".part").textContent = view.part && `It shows ${view.part}${more}.`;
  if (view.pdf) view.pdf.textContent = matching.length < view.cells.size ? "PDF, unfiltered" : "PDF";
  chart.hidden = view.cells.size > 0 && !shown.size;
  if (chart.hidden) return;

  for (const isNarrow of width < PHONE ? [true] : [false, true]) {
    const spec = specOf(figure, view.leftOut);
    spec.config.background = "transparent";
    if (isNarrow) narrow(spec, width);
    const units = unitsOf(spec);
    units.forEach(({ unit }, index) => (unit.name = `u${index}`));
    const holder = html("div");
    (await vegaEmbed(holder, spec, VEGA)).finalize();
    const picture = holder.querySelector("svg");
    if (isNarrow || Number(picture.getAttribute("width")) <= width) {
      view.marks = marksOf(put(chart, picture), units.map(({ encoding }) => encoding));
      return;
    }
  }
}
