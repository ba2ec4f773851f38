// Where samples come from: the server of `acts view`, or those that are packed into this page.
// Both answer as finder.py describes.

async function ask(name, values = {}) {
  const reply = await fetch(`${name}?${new URLSearchParams(values)}`).catch(() => null);
  if (!reply?.ok) throw new Error(reply ? await reply.text() : "The viewer has stopped. Start acts view again, and open its new address.");
  return reply.json();
}

const servedSamples = {
  search: (query) => ask("samples", { query: JSON.stringify(query) }),
  open: (id) => ask("sample", { id }),
};

const packedSamples = (() => {
  let unpacking;
  async function unpack() {
    const bytes = Uint8Array.from(atob(byId("packed").textContent), (each) => each.charCodeAt());
    const { samples, trees } = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
    const order = (a, b) => byText(a.task, b.task) || byText(a.instance_id, b.instance_id) || a.ordering - b.ordering || a.seed - b.seed || byText(a.model, b.model) || byText(a.label, b.label);
    const held = samples.sort(order).map((sample) => ({ sample, cell: CELLS.get(cellKey(sample)), tree: trees[`${sample.source}/${sample.unit_id}`] ?? {} }));
    return new Map(held.map((each) => [each.sample.sample_id, each]));
  }

  const isChosen = (cell, choices) => Object.entries(choices).every(([key, value]) => String(cell.values[key] ?? cell[key]) === value);

  function holds({ sample, tree }, pattern) {
    const texts = ["sample_id", "instance_id", "error", "answer", "gold", "response"].map((name) => sample[name] ?? "");
    const reads = (path) => path && textOf(tree, path).search(pattern) >= 0;
    return texts.some((text) => text.search(pattern) >= 0) || sample.candidates.some((candidate) => reads(pathTo(tree, candidate)));
  }

  function tally(counts) {
    const sums = {};
    for (const own of counts) for (const [kind, number] of Object.entries(own)) sums[kind] = (sums[kind] ?? 0) + number;
    return { ...sums, all: (sums.counted ?? 0) + (sums.uncounted ?? 0) };
  }

  // `lacking` counts the samples of these configurations that the page does not hold, and so could not search.
  async function search({ choices, show, find, instance, seed, stratum, order, page }) {
    const cells = new Set(DATA.cells.filter((cell) => isChosen(cell, choices)));
    const own = [...(await (unpacking ??= unpack())).values()].filter(({ cell }) => cells.has(cell));
    const pattern = find && asPattern(find);
    const matching = own.filter((each) =>
      (instance == null || each.sample.instance_id === instance) && (seed == null || each.sample.seed === seed)
      && (stratum == null || each.sample.strata?.includes(stratum)) && (!find || holds(each, pattern)));
    const kindsOf = ({ sample }) => Object.fromEntries(sample.kinds.map((kind) => [kind, 1]));
    const [whole, held, kind] = [tally([...cells].map((cell) => cell.counts)), tally(own.map(kindsOf)), show ?? "all"];
    const samples = matching.map(({ sample }) => sample).filter((sample) => !show || sample.kinds.includes(show));
    const sign = { shortest: 1, longest: -1 }[order];
    if (sign) samples.sort((a, b) => (a.total_tokens == null) - (b.total_tokens == null) || sign * (a.total_tokens - b.total_tokens));
    return {
      samples: samples.slice(page * PAGE_ROWS, (page + 1) * PAGE_ROWS),
      total: samples.length,
      counts: find || instance != null || stratum != null ? tally(matching.map(kindsOf)) : whole,
      lacking: (whole[kind] ?? 0) - (held[kind] ?? 0),
    };
  }

  return { search, open: async (id) => (await (unpacking ??= unpack())).get(id) ?? null };
})();

const sampleSource = IS_SERVED ? servedSamples : packedSamples;
const elsewhere = () => ["The command ", html("code", {}, "acts view RUN"), " serves every sample in full."];
