// Puts the page of `network --network-html` together. `data.leaves[state - 1]` is a leaf's id.

const nameOf = (state) => data.leaves[state - 1];
showHeading(
  `A network with ${whole(data.leafCount)} ${data.leafCount === 1 ? "leaf" : "leaves"}`,
  "Leaves are coloured, and carry the ids that they have in the files." +
  (data.leafCount > data.leaves.length ? ` The ${whole(data.leaves.length)} deepest are drawn.` : ""),
);
showTree(await unpack(data.tree), {
  title: "Merge tree",
  tallest: 640,
  count: data.leaves.length,
  nameOf,
  describe: (state) => `Leaf ${nameOf(state)}`,
});
showProvenance(true);
fitFigures();
