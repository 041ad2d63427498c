// Puts the report together.

const [landscape, timeline] = await Promise.all([data.landscape, data.timeline].map((packed) => packed && unpack(packed)));

const share = (rows) => `${counted(rows, "row")} (${d3.format(".2~%")(rows / data.rows)})`;
const weight = (state) => (data.isWeighted ? `, ${d3.format(".2~%")(state.share)} of the weight` : "");

function describe(state) {
  if (state) return `State ${state}: ${share(data.states[state - 1].size)}${weight(data.states[state - 1])}`;
  if (!data.noise) return "A state too small to be listed";
  return data.stateCount > data.states.length ? "Noise, or a state too small to be listed" : `Noise: ${share(data.noise)}`;
}

const { inputs } = timeline;
const source = inputs.length > 3 ? counted(inputs.length, "file") : inputs.map(({ name }) => name).join(", ");
showHeading(
  `${counted(data.stateCount, "state")} in ${counted(data.rows, "row")}`,
  `${{ dbscan: "DBSCAN", hdbscan: "HDBSCAN", lump: "Macrostates" }[data.method] ?? "Density clustering"} of ${source}` +
    (landscape ? `, in ${counted(landscape.columns.length, "column")}` : "") +
    (data.noise ? `. Noise, in grey: ${share(data.noise)}` : ""),
);
if (landscape) showLandscape(landscape, describe);
else d3.selectAll("#columns, #landscape, #state-map").remove();
if (data.tree) {
  const branches = await unpack(data.tree);
  showTree(branches, { width: 1000, height: 380, nameOf: String, describe });
  showMinPopulation(data.minPopulation, branches);
} else {
  d3.selectAll("#merge-tree, #min-population").remove();
  d3.select("#provenance").classed("wide", true);
}
if (data.states.length) showTimeline(timeline, describe);
else d3.select("#timeline").remove();
showStateTable(data.states, inputs, landscape?.columns);
