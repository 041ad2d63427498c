// Puts the page of `network --network-html` together. `data.leaves[state - 1]` is a leaf's id.

const nameOf = (state) => data.leaves[state - 1];
showHeading(
  `A network with ${whole(data.leafCount)} ${data.leafCount === 1 ? "leaf" : "leaves"}`,
  "Leaves are coloured, and carry the ids that they have in the files." +
  (data.leafCount > data.leaves.length ? ` The ${whole(data.leaves.length)} deepest are drawn.` : ""),
);
showTree(await unpack(data.tree), {
  width: 1400,
  height: 640,
  nameOf,
  describe: (state) => `Leaf ${nameOf(state)}`,
});
