// The merge tree. A branch is a cluster from where it appears, or others merge into it, to its own
// merger. Its `outline` lists [free energy, population], and it comes before its parent.

const lastPopulation = (branch) => branch.outline.at(-1)[1];
const bottomOf = (branch) => branch.outline[0][0];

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

// Gives each branch the state that all beneath it share, if any. By state: its deepest and its top branch.
function statesOfTree(branches) {
  const states = new Map();
  for (const branch of branches) {
    const [first, ...others] = branch.children;
    if (first && others.every((other) => other.state === first.state)) branch.state = first.state;
    if (!branch.state) continue;
    const deepest = states.get(branch.state)?.deepest ?? branch;
    states.set(branch.state, { deepest: bottomOf(branch) < bottomOf(deepest) ? branch : deepest, top: branch });
  }
  return states;
}

// `nameOf(state)` labels a state, `describe(state)` starts its tooltip, and `barrierOf(state)` is in kT.
function showTree(branches, { title, tallest, count, nameOf, describe, barrierOf = () => null }) {
  const figure = new Figure("merge-tree", title, (width) => within(0.6 * width, 300, tallest), { isWide: true });
  const [range, states] = [layOutTree(branches), statesOfTree(branches)];
  const lowest = d3.min(branches, bottomOf) ?? 0;
  const highest = d3.max(branches, (branch) => branch.outline.at(-1)[0]) ?? 1;
  const span = highest - lowest || 1;
  // A cluster that never merges runs out of the figure.
  const topOf = (branch) => (branch.parent === null ? highest + span / 20 : bottomOf(branches[branch.parent]));
  const y = d3.scaleLinear().domain([lowest - 0.1 * span, highest + span / 20]);
  // The middle of the view, as a share of the whole width, and the magnification.
  const view = { middle: 0.5, times: 1 };
  let x, labels, followed;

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
  function labelOf(state) {
    const { deepest } = states.get(state);
    return { state, text: String(nameOf(state)), x: x(deepest.x), y: y(bottomOf(deepest)) + 9 };
  }

  // Beside the state, from its floor up to where it meets another.
  function barrierLabel(layer, state) {
    const [{ deepest, top }, barrier] = [states.get(state), barrierOf(state)];
    if (barrier === null) return [];
    const [at, low, high] = [x(deepest.x), y(bottomOf(deepest)), y(topOf(top))];
    layer.append("path").attr("d", `M${at},${low}V${high}m-4,0h8`)
      .attr("fill", "none").attr("stroke", INK).attr("stroke-dasharray", "2 2");
    return [{ text: `${barrier.toFixed(1)} kT`, x: at, y: (low + high) / 2 }];
  }

  function drawBranches(layer, shown, ink) {
    layer.append("path").attr("d", shown.map(joint).join("")).attr("fill", "none").attr("stroke", ink);
    // The thin stroke closes the seams between branches.
    const colour = (branch) => (branch.state ? colourOf(branch.state) : ink);
    layer.append("g").attr("stroke-width", 0.6).selectAll().data(shown).join("path")
      .attr("d", shape).attr("fill", colour).attr("stroke", colour);
  }

  function mark(state) {
    // Under the pointer, the tree must stay where it is.
    if (state !== followed && !figure.surface.node().matches(":hover")) follow(state);
    followed = state;
    const layer = figure.startMarks(state);
    if (!states.has(state)) return;
    const lineage = branches.filter((branch) => branch.state === state);
    while (lineage.at(-1).parent !== null) lineage.push(branches[lineage.at(-1).parent]);
    drawBranches(layer, lineage, "#8d97a3");
    layer.append("path").attr("d", shape(states.get(state).top)).attr("fill", "none").attr("stroke", INK);
    addSpacedLabels(layer, [labelOf(state), ...barrierLabel(layer, state)]);
  }

  const atShare = d3.scaleLinear(range);
  function draw() {
    view.times = within(view.times, 1, 1000);
    view.middle = within(view.middle, 0.5 / view.times, 1 - 0.5 / view.times);
    x = d3.scaleLinear([-0.5, 0.5].map((side) => atShare(view.middle + side / view.times)), [12, figure.width - 12]);
    y.range([figure.height, 0]);
    drawBranches(figure.plot, branches, GREY);
    const inView = d3.sort(states.keys()).map(labelOf).filter((label) => label.x > 0 && label.x < figure.width);
    labels = addSpacedLabels(figure.plot, inView.slice(0, 60));
    if (inView.length <= figure.width / 70) {
      addSpacedLabels(figure.plot, inView.flatMap(({ state }) => barrierLabel(figure.plot, state)));
    }
    figure.leftAxis(numberAxis(d3.axisLeft, y), ENERGY_AXIS);
    figure.showZoom(view.times);
    const [rows] = d3.ticks(0, x.invert(figure.width / 5) - x.invert(0), 2).slice(-1);
    const [barY, barWidth] = [figure.height + 20, x(rows) - x(0)];
    if (rows >= 1) {
      figure.axes.append("path").attr("d", rectanglePath(0, barY - 3, barWidth, 6)).attr("fill", GREY);
      figure.axes.append("text").attr("x", barWidth + 6).attr("y", barY + 4).attr("fill", INK)
        .text(counted(rows, "row"));
    }
  }

  figure.onPointer((atX, atY) => {
    // A number may lie on another state's branch. That of the marked state is drawn last.
    const label = labelAt([...(states.has(marking.pinned) ? [labelOf(marking.pinned)] : []), ...labels], atX, atY);
    if (label) return { state: label.state, text: describe(label.state) };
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
      text: `${title}\n${counted(population, "row")} at ${isAboutStates ? "free energy" : ENERGY_AXIS} ${brief(threshold)} or below`,
    };
  });

  function change(changes) {
    Object.assign(view, changes);
    figure.redraw();
  }
  const middleOf = (state) => (states.has(state) ? atShare.invert(states.get(state).deepest.x) : view.middle);
  function follow(state) {
    followed = state;
    if (Math.abs(middleOf(state) - view.middle) > 0.5 / view.times) change({ middle: middleOf(state) });
  }
  function reach(state) {
    if (!states.has(state)) return { x: 0, y: 0, text: describe(state) };
    follow(state);
    return { ...labelOf(state), text: describe(state) };
  }
  const zoomKeys = figure.offerZoom("the whole tree", {
    zoomBy: (factor) => change({ times: view.times * factor, middle: middleOf(marking.state) }),
    zoomAt(factor, [atX]) {
      const [pointed, times] = [atShare.invert(x.invert(atX)), within(view.times * factor, 1, 1000)];
      change({ times, middle: pointed + ((view.middle - pointed) * view.times) / times });
    },
    moveBy: (right) => change({ middle: view.middle + right / figure.width / view.times }),
    reset: () => change({ times: 1 }),
  });
  const help = `Up and down go through the ${NOUN}s, left and right move, plus and minus zoom.`;
  figure.onKeys(help, { ...figure.stateKeys(count, reach), ...zoomKeys });
  figure.note.text(branches.length
    ? (isAboutStates
      ? "A branch is a connected cluster, as wide as its population up to that free energy. "
      : "A branch is a group of rows, as wide as their number at that density. The longer it stands alone, the surer the cluster. ") +
      (barrierOf(1) === null ? "" : "A branch starts where it first holds the least size of a state, and a barrier is the rise from there to where it meets another. ") +
      ZOOM_HELP
    : "No cluster reaches the least population below the top level.");
  figure.show(draw, mark);
}
