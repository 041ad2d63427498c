// Puts the report together.

const [branches, landscape, timeline, minPopulation] = await Promise.all(
  [data.tree, data.landscape, data.timeline, data.minPopulation].map(unpack),
);

function describe(state) {
  if (!state) return "A state too small to be listed";
  const { size } = data.states[state - 1];
  return `State ${state}: ${counted(size, "row")} (${d3.format(".2~%")(size / data.rows)})`;
}

const { inputs } = timeline;
const source = inputs.length > 3 ? counted(inputs.length, "file") : inputs.map(({ name }) => name).join(", ");
showHeading(
  `${counted(data.stateCount, "state")} in ${counted(data.rows, "row")}`,
  `Density clustering of ${source}, in ${counted(landscape.columns.length, "column")}`,
);
showLandscape(landscape, describe);
showTree(branches, { width: 1000, height: 380, nameOf: String, describe });
showTimeline(timeline, describe);
showMinPopulation(minPopulation, branches);
showStateTable(data.states, inputs);
