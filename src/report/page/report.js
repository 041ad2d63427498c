// Puts the report together.

const [landscape, timeline, branches] = await Promise.all([data.landscape, data.timeline, data.tree].map(unpack));

function sizeOf({ size, share }) {
  const weight = data.isWeighted ? `, ${percent(share)} of the weight` : "";
  return `${counted(size, "row")} (${percent(size / data.rows)})${weight}`;
}

function describe(state) {
  if (state < 0) {
    const name = state === NOISE ? "Noise" : "The states that are too small to be listed";
    return `${name}: ${sizeOf(data.rest.find((own) => own.state === state))}`;
  }
  const { kept } = data.states[state - 1];
  return `State ${state}${kept ? ` (${kept[0]})` : ""}: ${sizeOf(data.states[state - 1])}`;
}

const { inputs } = data;
const source = inputs.length > 3 ? counted(inputs.length, "input") : inputs.map(({ name }) => name).join(", ");
const method = { dbscan: "DBSCAN", hdbscan: "HDBSCAN", lump: "Macrostates" }[data.method] ?? "Density clustering";
showHeading(
  `${counted(data.stateCount, "state")} in ${counted(data.rows, "row")}`,
  `${method} of ${source}${landscape ? `, in ${counted(data.columnCount, "column")}` : ""}` +
    (data.noise ? `. Noise, in grey: ${sizeOf(data.rest.find((own) => own.state === NOISE))}` : ""),
);
// The table comes first, as the figures take the room that it leaves.
showStateTable(Boolean(timeline));
if (landscape) showLandscape(landscape, describe);
if (branches) {
  const title = data.method === "cluster" ? "Merge tree" : "Condensed tree";
  const barrierOf = (state) => data.states[state - 1]?.barrier ?? null;
  showTree(branches, { title, tallest: 380, count: data.states.length, nameOf: String, describe, barrierOf });
}
if (timeline) showTimeline(timeline, describe);
if (data.stateCounts) showStateCounts(data.stateCounts, branches);
if (data.coreDistances) showCoreDistances(data.coreDistances);
if (data.timescales) showTimescales(data.timescales);
showProvenance(!(data.stateCounts ?? data.coreDistances ?? data.timescales));
fitFigures();
