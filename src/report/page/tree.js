// The merge tree. A branch is a cluster from where it appears, or others merge into it, to its own
// merger. Its `outline` lists [free energy, population], and it comes before its parent.

const lastPopulation = (branch) => branch.outline.at(-1)[1];

// Sets `x`, the middle of each branch, in rows. Gives the range that the tree covers.
function layOutTree(branches) {
  const roots = branches.filter((branch) => branch.parent === null);
  const gap = d3.sum(roots, lastPopulation) / (2 + branches.filter((branch) => branch.state).length);

  // The largest goes in the middle, so that the trunk runs straight.
  function sideBySide(siblings) {
    const [first, ...others] = d3.sort(siblings, (branch) => -lastPopulation(branch));
    let [left, right] = first.reach;
    first.shift = 0;
    for (const branch of others) {
      if (-left < right) {
        branch.shift = left - branch.reach[1];
        left = branch.shift + branch.reach[0];
      } else {
        branch.shift = right - branch.reach[0];
        right = branch.shift + branch.reach[1];
      }
    }
    return [left, right];
  }

  for (const branch of branches) branch.children = [];
  for (const branch of branches) {
    const half = (lastPopulation(branch) + gap) / 2;
    const [left, right] = branch.children.length ? sideBySide(branch.children) : [0, 0];
    const moment = d3.sum(branch.children, (child) => child.shift * lastPopulation(child));
    const middle = moment / (d3.sum(branch.children, lastPopulation) || 1);
    for (const child of branch.children) child.shift -= middle;
    branch.reach = [Math.min(-half, left - middle), Math.max(half, right - middle)];
    branches[branch.parent]?.children.push(branch);
  }
  const range = roots.length ? sideBySide(roots) : [0, 1];
  for (const branch of d3.reverse(branches)) {
    branch.x = branch.shift + (branches[branch.parent]?.x ?? 0);
  }
  return range;
}

// `nameOf(state)` labels a leaf, and `describe(state)` starts its tooltip.
function showTree(branches, { width, height, nameOf, describe }) {
  const figure = new Figure("merge-tree", width, height);
  const wholeTree = d3.scaleLinear(layOutTree(branches), [12, figure.width - 12]);
  const bottomOf = (branch) => branch.outline[0][0];
  const lowest = d3.min(branches, bottomOf) ?? 0;
  const highest = d3.max(branches, (branch) => branch.outline.at(-1)[0]) ?? 1;
  const span = highest - lowest || 1;
  // A cluster that never merges runs out of the figure.
  const topOf = (branch) => (branch.parent === null ? highest + span / 20 : bottomOf(branches[branch.parent]));
  const y = d3.scaleLinear([lowest - 0.08 * span, highest + span / 20], [figure.height, 0]);
  const leaves = d3.sort(branches.filter((branch) => branch.state), (branch) => branch.state);
  let x = wholeTree;

  const halfWidth = (population) => Math.max(0.3, (x(population) - x(0)) / 2);
  const shape = (branch) => d3.area()
    .y(([energy]) => y(energy))
    .x0(([, population]) => x(branch.x) - halfWidth(population))
    .x1(([, population]) => x(branch.x) + halfWidth(population))(
      [...branch.outline, [topOf(branch), lastPopulation(branch)]],
    );
  const joint = (branch) => branch.parent === null
    ? ""
    : `M${x(branch.x)},${y(topOf(branch))}H${x(branches[branch.parent].x)}`;
  const labelOf = (leaf) =>
    ({ text: String(nameOf(leaf.state)), x: x(leaf.x), y: y(bottomOf(leaf)) + 9 });

  function drawBranches(layer, shown, ink) {
    layer.append("path").attr("d", shown.map(joint).join("")).attr("fill", "none").attr("stroke", ink);
    // The thin stroke closes the seams between branches.
    const colour = (branch) => (branch.state ? colourOf(branch.state) : ink);
    layer.append("g").attr("stroke-width", 0.6).selectAll().data(shown).join("path")
      .attr("d", shape).attr("fill", colour).attr("stroke", colour);
  }

  function mark(state) {
    const layer = figure.startMarks(state);
    const lineage = leaves.filter((leaf) => leaf.state === state);
    if (!lineage.length) return;
    while (lineage.at(-1).parent !== null) lineage.push(branches[lineage.at(-1).parent]);
    drawBranches(layer, lineage, "#8d97a3");
    layer.append("path").attr("d", shape(lineage[0])).attr("fill", "none").attr("stroke", INK);
    addSpacedLabels(layer, [labelOf(lineage[0])]);
  }

  function draw() {
    figure.clear();
    drawBranches(figure.plot, branches, GREY);
    const inView = leaves.map(labelOf).filter((label) => label.x > 0 && label.x < figure.width);
    addSpacedLabels(figure.plot, inView.slice(0, 30));
    figure.leftAxis(numberAxis(d3.axisLeft, y), "free energy (kT)");
    const [rows] = d3.ticks(0, x.invert(figure.width / 5) - x.invert(0), 2).slice(-1);
    const [barY, barWidth] = [figure.height + 20, x(rows) - x(0)];
    if (rows >= 1) {
      figure.axes.append("path").attr("d", rectanglePath(0, barY - 3, barWidth, 6)).attr("fill", GREY);
      figure.axes.append("text").attr("x", barWidth + 6).attr("y", barY + 4).attr("fill", INK)
        .text(counted(rows, "row"));
    }
    mark(marking.state);
  }

  figure.onPointer((atX, atY) => {
    const energy = y.invert(atY);
    const levelOf = (branch) => branch.outline.findLast(([at]) => at <= energy) ?? branch.outline[0];
    const distance = (branch) => Math.hypot(
      Math.max(0, Math.abs(atX - x(branch.x)) - halfWidth(levelOf(branch)[1])),
      Math.max(0, atY - y(bottomOf(branch)), y(topOf(branch)) - atY),
    );
    const branch = d3.least(branches, distance);
    if (!branch || distance(branch) > 12) return null;
    const [threshold, population] = levelOf(branch);
    const title = branch.state ? describe(branch.state) : "Merged clusters";
    return {
      state: branch.state,
      text: `${title}\n${counted(population, "row")} at free energy ${threshold} or below`,
    };
  });

  const extent = [[0, 0], [figure.width, figure.height]];
  const zoom = d3.zoom().scaleExtent([1, 1000]).extent(extent).translateExtent(extent)
    .filter((event) => (event.type === "wheel" ? event.ctrlKey : !event.button))
    .on("zoom", ({ transform }) => {
      x = transform.rescaleX(wholeTree);
      draw();
    });
  figure.surface.call(zoom);
  figure.button("+", "Zoom in", () => figure.surface.call(zoom.scaleBy, 2));
  figure.button("−", "Zoom out", () => figure.surface.call(zoom.scaleBy, 0.5));
  figure.button("Reset", "Show the whole tree", () => figure.surface.call(zoom.transform, d3.zoomIdentity));
  figure.offerSaving();
  figure.note.text(branches.length
    ? "A branch is a connected cluster, as wide as its population up to that free energy. " +
      "Ctrl and the wheel zoom; dragging moves."
    : "No cluster reaches the least population below the top level.");
  marking.follow(mark);
  draw();
}
