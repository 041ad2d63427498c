// The rows projected on two columns: their free energy, and the commonest state of each bin.
// With the same column on both axes, both figures show the free energy along that column.

function showLandscape({ bins, columns, maps, sample, arePlaces }, describe) {
  const choice = page.select("#figures").append("div").attr("id", "columns").attr("class", "wide");
  const [energyFigure, stateFigure] = [["landscape", "Free-energy landscape"], ["state-map", "States"]]
    .map(([id, title]) => new Figure(id, title, (width) => within(0.86 * width, 260, 520), { right: 70 }));
  const known = (state) => (state > data.states.length ? UNLISTED : state || NOISE);
  let view;

  // Each is `{i, j, count, state, weight}`, for bin `i` of column `a` and bin `j` of column `b`.
  function cellsOf(a, b) {
    if (a > b) return cellsOf(b, a).map((cell) => ({ ...cell, i: cell.j, j: cell.i }));
    const map = maps[b]?.[a];
    if (map) return map.map(([i, j, count, state, weight = count]) => ({ i, j, count, state: known(state), weight }));
    const [across, up] = [sample.bins[a], sample.bins[b]];
    const inRange = d3.range(sample.states.length).filter((row) => across[row] < bins && up[row] < bins);
    return d3.groups(inRange, (row) => across[row] * bins + up[row]).map(([, rows]) => ({
      i: across[rows[0]],
      j: up[rows[0]],
      count: rows.length,
      weight: sample.weights ? d3.sum(rows, (row) => sample.weights[row]) : rows.length,
      state: known(d3.mode(rows, (row) => sample.states[row])),
    }));
  }

  function project(a, b) {
    const [cells, isProfile] = [cellsOf(a, b), a === b];
    const fullest = d3.max(cells, (cell) => cell.weight) || 1;
    const emptiest = data.isWeighted ? d3.min(cells, (cell) => cell.weight || undefined) ?? 1 : 1;
    // Weights may span hundreds of kT, of which only the lowest are of interest.
    const highest = within(Math.log(fullest / emptiest), 1, 25);
    for (const cell of cells) {
      cell.energy = Math.log(fullest / cell.weight);
      cell.level = Math.min(cell.energy, highest);
    }
    const key = (i, j) => (isProfile ? i : i * bins + j);
    const byPlace = d3.index(cells, (cell) => key(cell.i, cell.j));
    const cellAt = (i, j) => (isProfile || (j >= 0 && j < bins) ? byPlace.get(key(i, j)) : undefined);
    const shade = d3.scaleSequential([0, highest], d3.interpolateViridis);
    const beyond = d3.sort(new Set([a, b].flatMap((column) => columns[column].statesBeyond)));
    return { a, b, isProfile, cells, cellAt, shade, highest, beyond };
  }

  // Widens one range, so that a kilometre is as long across as up in the middle of the map.
  function trueToScale(ranges, sizes) {
    const stretch = [view.a, view.b].map((own) => (own ? 1 : 1 / Math.max(0.02, Math.cos((d3.mean(columns[1].range) * Math.PI) / 180))));
    const perPixel = d3.max(ranges, ([low, high], axis) => (high - low) / stretch[axis] / sizes[axis]);
    return ranges.map((range, axis) => [-0.5, 0.5].map((side) => d3.mean(range) + side * perPixel * stretch[axis] * sizes[axis]));
  }

  // Where the view lies in a figure.
  function layOut({ width, height }) {
    const { a, b, isProfile, highest } = view;
    const ranges = [columns[a].range, isProfile ? [-0.06 * highest, 1.08 * highest] : columns[b].range];
    const [across, up] = arePlaces && !isProfile ? trueToScale(ranges, [width, height]) : ranges;
    const [x, y] = [d3.scaleLinear(across, [0, width]), d3.scaleLinear(up, [height, 0])];
    const [ofI, ofJ] = [x, y].map((scale, axis) => d3.scaleLinear([0, bins], ranges[axis].map(scale)));
    const [wide, high] = [ofI(1) - ofI(0), ofJ(0) - ofJ(1)];
    const boxOf = ({ i, j, level }) => (isProfile ? [ofI(i), 0, wide, y(level)] : [ofI(i), ofJ(j + 1), wide, high]);
    const binOf = (state) => [a, b].map((column) => columns[column].representatives[state - 1]);
    // States beyond the axes may share a bin of the edge. Their numbers then line up inwards.
    const lines = d3.groups(view.beyond, (state) => String(binOf(state)));
    const placeInLine = new Map(lines.flatMap(([, states]) => states.map((state, place) => [state, place])));
    function representative(state) {
      const [i, j] = binOf(state);
      const own = within(isProfile ? y(view.cellAt(i, j)?.level ?? highest) - 10 : ofJ(j + 0.5), 7, height - 7);
      const atY = own + (own < height / 2 ? 14 : -14) * (placeInLine.get(state) ?? 0);
      const [text, half] = [String(state), 2 + 3.5 * String(state).length];
      return { state, text, x: within(ofI(i + 0.5), half, width - half), y: within(atY, 7, height - 7) };
    }
    const cellAt = (atX, atY) => view.cellAt(Math.floor(ofI.invert(atX)), Math.floor(ofJ.invert(atY)));
    return { x, y, boxOf, representative, cellAt };
  }

  function drawColourBar() {
    const { width, height } = energyFigure;
    const scale = d3.scaleLinear(view.shade.domain(), [height, 0]);
    const bar = energyFigure.axes.append("g").attr("shape-rendering", "crispEdges");
    bar.selectAll().data(d3.range(0, height, 2)).join("rect")
      .attr("x", width + 10).attr("y", (at) => at).attr("width", 10).attr("height", 2)
      .attr("fill", (at) => view.shade(scale.invert(at + 1)));
    energyFigure.axis(d3.axisRight(scale).ticks(5).tickSize(3), `translate(${width + 20},0)`);
    energyFigure.axisName("free energy (kT)", `translate(${width + 61},${height / 2}) rotate(-90)`, height);
  }

  function drawLegend() {
    const room = Math.floor((stateFigure.height + 30) / 18) - (data.noise ? 1 : 0);
    const most = Math.min(room - 2, FIRST_COLOURS.length + LATER_COLOURS.length);
    const shown = [...d3.range(1, Math.min(data.stateCount, most) + 1), ...(data.noise ? [NOISE] : [])];
    const lineAt = (line) => `translate(${stateFigure.width + 12},${18 * line})`;
    const legend = stateFigure.axes.append("g").attr("class", "legend").attr("fill", INK);
    const entries = legend.selectAll().data(shown).join("g").attr("transform", (_, line) => lineAt(line));
    entries.append("rect").attr("width", 12).attr("height", 12).attr("fill", colourOf);
    entries.append("text").attr("x", 17).attr("y", 10).text((state) => (state > 0 ? state : "noise"));
    makePointable(entries, (_, state) => ({ state, text: describe(state) }));
    if (data.stateCount <= most) return;
    legend.selectAll().data([`+${whole(data.stateCount - most)}`, "more"]).join("text")
      .attr("transform", lineAt(shown.length)).attr("y", (_, line) => 10 + 13 * line).text(String);
  }

  function axisOf(side, scale, column) {
    const axis = numberAxis(side, scale);
    if (!arePlaces || column !== 0) return axis;
    const format = scale.tickFormat(...axis.tickArguments());
    return axis.tickFormat((longitude) => format(longitude > 180 && columns[0].isAcrossDateLine ? longitude - 360 : longitude));
  }

  function show(figure, colourIn, drawKey, explain) {
    let at, labels, dots;
    function draw() {
      at = layOut(figure);
      figure.bitmap((fill) => view.cells.forEach((cell) => fill(colourIn(cell), ...at.boxOf(cell))));
      figure.bottomAxis(axisOf(d3.axisBottom, at.x, view.a), columns[view.a].name);
      const upwards = view.isProfile ? "free energy (kT)" : columns[view.b].name;
      figure.leftAxis(axisOf(d3.axisLeft, at.y, view.isProfile ? null : view.b), upwards);
      const all = data.states.map(({ state }) => at.representative(state));
      const seen = new Set(view.cells.map((cell) => cell.state));
      dots = figure === stateFigure ? all.filter(({ state }) => !seen.has(state)) : [];
      figure.plot.append("g").attr("stroke", "white").attr("stroke-width", 0.5).selectAll().data(dots).join("circle")
        .attr("cx", ({ x }) => x).attr("cy", ({ y }) => y).attr("r", 2.5).attr("fill", ({ state }) => colourOf(state));
      // Numbers would hide small states, so only the largest get one, and those that lie apart.
      const isApart = ({ state }) => [view.a, view.b].some((column) => columns[column].farStates.includes(state));
      labels = addSpacedLabels(figure.plot, [...all.slice(0, 24), ...all.slice(24).filter(isApart).slice(0, 24)]);
      drawKey();
      figure.note.text(explain(dots.length));
    }
    function mark(state) {
      const layer = figure.startMarks(state);
      if (!layer) return;
      const own = view.cells.filter((cell) => cell.state === state);
      layer.selectAll().data(d3.groups(own, colourIn)).join("path")
        .attr("d", ([, cells]) => cells.map((cell) => rectanglePath(...at.boxOf(cell))).join(""))
        .attr("fill", ([colour]) => colour).attr("shape-rendering", "crispEdges");
      if (state < 0) return;
      const { text, x, y } = at.representative(state);
      layer.append("circle").attr("cx", x).attr("cy", y).attr("r", 6 + 2.5 * text.length)
        .attr("fill", "white").attr("fill-opacity", 0.6).attr("stroke", INK);
      addLabel(layer, text, x, y);
    }
    figure.onPointer((x, y) => {
      const named = labelAt(labels, x, y) ?? dots.find((dot) => Math.hypot(dot.x - x, dot.y - y) <= 3);
      if (named) return { state: named.state, text: describe(named.state) };
      const cell = at.cellAt(x, y);
      if (!cell) return null;
      const here = `This bin: ${counted(cell.count, "row")}, free energy ${cell.energy.toFixed(2)}`;
      return { state: cell.state, text: `${describe(cell.state)}\n${here}` };
    });
    const reach = (state) => ({ ...at.representative(state), text: describe(state) });
    figure.onKeys("The arrow keys go through the states, and Enter keeps one marked.", figure.stateKeys(data.states.length, reach));
    const inName = (column) => columns[column].name.replace(/[^\p{L}\p{N}.]+/gu, "_").slice(0, 40);
    figure.fileName = () => [figure.id, ...new Set([view.a, view.b].map(inName))].join("-");
    figure.show(draw, mark);
  }

  function explainEnergies() {
    const isComplete = maps[Math.max(view.a, view.b)] || sample.states.length === data.rows;
    const binned = isComplete ? data.rows : sample.states.length;
    const outside = binned - d3.sum(view.cells, (cell) => cell.count);
    const source = isComplete ? counted(binned, "row") : `a sample of ${counted(binned, "row")}`;
    const remark = outside ? ` ${counted(outside, "outlier")} left out.` : "";
    return `−ln of each bin's ${data.isWeighted ? "weight" : "count"} over the highest, from ${source}.${remark}${explainEdge()}`;
  }

  const explainStates = (hidden) => "Each bin's commonest state; numbers mark densest rows." +
    (hidden ? " Dots mark states that are nowhere the commonest." : "") + explainEdge();

  function explainEdge({ beyond } = view) {
    const named = beyond.length > 5 ? `${whole(beyond.length)} states` : `state ${beyond.join(", ")}`;
    return beyond.length ? ` Far beyond the axes, and drawn at their edge: ${named}.` : "";
  }

  const pickers = ["Horizontal axis", "Vertical axis"].map((name, axis) => {
    const picker = choice.append("label").text(name).append("select").on("change", () => {
      choose();
      for (const figure of [energyFigure, stateFigure]) figure.redraw();
    });
    picker.selectAll().data(columns).join("option")
      .attr("value", (_, position) => position).text((column) => column.name);
    return picker.property("value", Math.min(axis, columns.length - 1));
  });
  function choose() {
    view = project(...pickers.map((picker) => Number(picker.property("value"))));
  }
  choose();
  show(energyFigure, (cell) => view.shade(cell.level), drawColourBar, explainEnergies);
  show(stateFigure, (cell) => colourOf(cell.state), drawLegend, explainStates);
}
