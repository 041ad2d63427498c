// The number of states against --min-population. Each of `steps` is [least value, states], and
// holds until the next.

function showMinPopulation({ steps, chosen, isCored }, branches) {
  const figure = new Figure("min-population", 480, 300);
  const end = Math.max(10, data.rows, chosen * 1.5);
  const most = d3.max(steps, ([, states]) => states);
  const x = d3.scaleLog([1, end], [0, figure.width]);
  const y = d3.scaleLog([0.8, Math.max(3, 1.1 * most ** 1.2)], [figure.height, 0]);
  const statesAt = (value) => steps.findLast(([least]) => least <= value)[1];

  function drawRule(layer, value, text, textY, colour) {
    layer.append("path").attr("d", `M${x(value)},0V${figure.height}`)
      .attr("stroke", colour).attr("stroke-dasharray", "4 3");
    layer.append("circle").attr("cx", x(value)).attr("cy", y(statesAt(value))).attr("r", 3.5)
      .attr("fill", colour);
    const isLeft = x(value) < figure.width / 2;
    addLabel(layer, text, x(value) + (isLeft ? 6 : -6), textY, isLeft ? "start" : "end");
  }

  // A state outlasts its smaller siblings, and is absorbed where it meets a larger one.
  function largestValueKeeping(state) {
    let branch = branches.find((leaf) => leaf.state === state);
    while (branch && branch.parent !== null) {
      const parent = branches[branch.parent];
      if (d3.greatest(parent.children, lastPopulation) !== branch) return lastPopulation(branch);
      branch = parent;
    }
    return branch && lastPopulation(branch);
  }

  const line = d3.line(([value]) => x(value), ([, states]) => y(states)).curve(d3.curveStepAfter);
  figure.plot.append("path").attr("d", line([...steps, [end, statesAt(end)]]))
    .attr("fill", "none").attr("stroke", INK).attr("stroke-width", 1.6);
  drawRule(figure.plot, chosen, `${whole(chosen)} gives ${counted(statesAt(chosen), "state")}`, 12, "#d55e00");
  const powers = (scale, factors) => d3.cross(d3.range(10), factors, (power, factor) => factor * 10 ** power)
    .filter((value) => value <= scale.domain()[1]);
  figure.bottomAxis(
    d3.axisBottom(x).tickValues(powers(x, [1])).tickFormat(d3.format("~s")),
    "--min-population (rows)",
  );
  figure.leftAxis(
    d3.axisLeft(y).tickValues(powers(y, most < 300 ? [1, 2, 5] : [1])).tickFormat(d3.format("~s")),
    isCored ? "states, before coring" : "states",
  );
  figure.note.text("On a long flat stretch, the choice hardly matters.");

  figure.onPointer((atX) => {
    const value = Math.max(1, Math.round(x.invert(atX)));
    return { text: `--min-population ${value} gives ${counted(statesAt(value), "state")}` };
  });
  marking.follow((state) => {
    const layer = figure.startMarks(state, 0);
    const value = layer && largestValueKeeping(state);
    if (value) drawRule(layer, value, `state ${state} lasts to about ${whole(value)}`, 28, colourOf(state));
  });
  figure.offerSaving();
}
