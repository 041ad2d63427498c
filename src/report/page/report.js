// Puts the report together.

const [landscape, timeline] = await Promise.all([data.landscape, data.timeline].map(unpack));

function describe(state) {
  if (!state) return data.tree ? "A state too small to be listed" : "Noise, or a state too small to be listed";
  const { size } = data.states[state - 1];
  return `State ${state}: ${counted(size, "row")} (${d3.format(".2~%")(size / data.rows)})`;
}

const { inputs } = timeline;
const source = inputs.length > 3 ? counted(inputs.length, "file") : inputs.map(({ name }) => name).join(", ");
showHeading(
  `${counted(data.stateCount, "state")} in ${counted(data.rows, "row")}`,
  `${data.tree ? "Density clustering" : "DBSCAN"} of ${source}, in ${counted(landscape.columns.length, "column")}`,
);
showLandscape(landscape, describe);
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
showStateTable(data.states, inputs);
