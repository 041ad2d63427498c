// The rows projected on two columns: their free energy, and the commonest state of each bin.
// With the same column on both axes, both figures show the free energy along that column.

function showLandscape({ bins, columns, maps, sample }, describe) {
  const energyFigure = new Figure("landscape", 480, 410, 66);
  const stateFigure = new Figure("state-map", 480, 410, 66);
  const { width, height } = stateFigure;
  const [cellWidth, cellHeight] = [width / bins, height / bins];
  let view;

  // Each is `{i, j, count, state, weight}`, for bin `i` of column `a` and bin `j` of column `b`.
  function cellsOf(a, b) {
    if (a > b) return cellsOf(b, a).map((cell) => ({ ...cell, i: cell.j, j: cell.i }));
    const map = maps[b]?.[a];
    if (map) return map.map(([i, j, count, state, weight = count]) => ({ i, j, count, state, weight }));
    const [across, up] = [sample.bins[a], sample.bins[b]];
    const inRange = d3.range(sample.states.length).filter((row) => across[row] < bins && up[row] < bins);
    return d3.groups(inRange, (row) => across[row] * bins + up[row]).map(([, rows]) => ({
      i: across[rows[0]],
      j: up[rows[0]],
      count: rows.length,
      weight: sample.weights ? d3.sum(rows, (row) => sample.weights[row]) : rows.length,
      state: d3.mode(rows, (row) => sample.states[row]),
    }));
  }

  function project(a, b) {
    const cells = cellsOf(a, b);
    const fullest = d3.max(cells, (cell) => cell.weight) || 1;
    const emptiest = data.isWeighted ? d3.min(cells, (cell) => cell.weight || undefined) ?? 1 : 1;
    // Weights may span hundreds of kT, of which only the lowest are of interest.
    const highest = Math.min(Math.max(1, Math.log(fullest / emptiest)), 25);
    const isProfile = a === b;
    const x = d3.scaleLinear(columns[a].range, [0, width]);
    const y = d3.scaleLinear(isProfile ? [-0.06 * highest, 1.08 * highest] : columns[b].range, [height, 0]);
    for (const cell of cells) {
      cell.energy = Math.log(fullest / cell.weight);
      cell.level = Math.min(cell.energy, highest);
      cell.box = isProfile
        ? [cell.i * cellWidth, 0, cellWidth, y(cell.level)]
        : [cell.i * cellWidth, height - (cell.j + 1) * cellHeight, cellWidth, cellHeight];
    }
    const key = (i, j) => (isProfile ? i : i * bins + j);
    const byPlace = d3.index(cells, (cell) => key(cell.i, cell.j));
    const cellAt = (i, j) => byPlace.get(key(i, j));
    function representative(state) {
      const [i, j] = [a, b].map((column) => columns[column].representatives[state - 1]);
      const atY = isProfile ? y(cellAt(i, j)?.level ?? highest) - 10 : height - (j + 0.5) * cellHeight;
      return { text: String(state), x: (i + 0.5) * cellWidth, y: atY, isTop: cellAt(i, j)?.state === state };
    }
    const shade = d3.scaleSequential([0, highest], d3.interpolateViridis);
    const colourIn = (figure, cell) => (figure === energyFigure ? shade(cell.level) : colourOf(cell.state));
    return { a, b, x, y, isProfile, cells, cellAt, representative, shade, colourIn };
  }

  function drawColourBar() {
    const scale = d3.scaleLinear(view.shade.domain(), [height, 0]);
    const bar = energyFigure.axes.append("g").attr("shape-rendering", "crispEdges");
    bar.selectAll().data(d3.range(0, height, 2)).join("rect")
      .attr("x", width + 10).attr("y", (at) => at).attr("width", 10).attr("height", 2)
      .attr("fill", (at) => view.shade(scale.invert(at + 1)));
    energyFigure.axis(d3.axisRight(scale).ticks(5).tickSize(3), `translate(${width + 20},0)`);
    energyFigure.axisName("free energy (kT)", `translate(${width + 59},${height / 2}) rotate(-90)`);
  }

  function drawLegend() {
    const listed = Math.min(data.states.length, FIRST_COLOURS.length + LATER_COLOURS.length);
    const entries = stateFigure.axes.selectAll().data([...d3.range(1, listed + 1), ...(data.noise ? [0] : [])])
      .join("g").attr("transform", (_, line) => `translate(${width + 12},${18 * line})`);
    entries.append("rect").attr("width", 12).attr("height", 12).attr("fill", colourOf);
    entries.append("text").attr("x", 17).attr("y", 10).attr("fill", INK).text((state) => state || "noise");
    makePointable(entries, (_, state) => ({ state, text: describe(state) }));
  }

  function mark(state) {
    for (const figure of [energyFigure, stateFigure]) {
      const layer = figure.startMarks(state);
      if (!layer) continue;
      const own = view.cells.filter((cell) => cell.state === state);
      layer.selectAll().data(d3.groups(own, (cell) => view.colourIn(figure, cell))).join("path")
        .attr("d", ([, cells]) => cells.map((cell) => rectanglePath(...cell.box)).join(""))
        .attr("fill", ([colour]) => colour).attr("shape-rendering", "crispEdges");
      const { text, x, y } = view.representative(state);
      layer.append("circle").attr("cx", x).attr("cy", y).attr("r", 6 + 2.5 * text.length)
        .attr("fill", "white").attr("fill-opacity", 0.6).attr("stroke", INK);
      addLabel(layer, text, x, y);
    }
  }

  function writeNotes() {
    const isComplete = maps[Math.max(view.a, view.b)] || sample.states.length === data.rows;
    const binned = isComplete ? data.rows : sample.states.length;
    const outside = binned - d3.sum(view.cells, (cell) => cell.count);
    const source = isComplete ? counted(binned, "row") : `a sample of ${counted(binned, "row")}`;
    const remark = outside ? ` ${counted(outside, "outlier")} left out.` : "";
    energyFigure.note.text(`−ln of each bin's ${data.isWeighted ? "weight" : "count"} over the highest, from ${source}.${remark}`);
    stateFigure.note.text("Each bin's commonest state; numbers mark densest rows.");
  }

  function draw() {
    view = project(...pickers.map((picker) => Number(picker.property("value"))));
    for (const figure of [energyFigure, stateFigure]) {
      figure.clear();
      figure.bitmap((fill) => view.cells.forEach((cell) => fill(view.colourIn(figure, cell), ...cell.box)));
      figure.bottomAxis(numberAxis(d3.axisBottom, view.x), columns[view.a].name);
      const upwards = view.isProfile ? "free energy (kT)" : columns[view.b].name;
      figure.leftAxis(numberAxis(d3.axisLeft, view.y), upwards);
    }
    const largest = d3.range(1, data.states.length + 1).map(view.representative);
    addSpacedLabels(stateFigure.plot, largest.filter((label) => label.isTop).slice(0, 20));
    drawColourBar();
    drawLegend();
    writeNotes();
    mark(marking.state);
  }

  const pickers = ["#x-column", "#y-column"].map((id, axis) => {
    const picker = d3.select(id).on("change", draw);
    picker.selectAll().data(columns).join("option")
      .attr("value", (_, position) => position).text((column) => column.name);
    return picker.property("value", Math.min(axis, columns.length - 1));
  });
  for (const figure of [energyFigure, stateFigure]) {
    figure.onPointer((x, y) => {
      const cell = view.cellAt(Math.floor(x / cellWidth), Math.floor((height - y) / cellHeight));
      if (!cell) return null;
      const here = `This bin: ${counted(cell.count, "row")}, free energy ${cell.energy.toFixed(2)}`;
      return { state: cell.state, text: `${describe(cell.state)}\n${here}` };
    });
    figure.offerSaving();
  }
  marking.follow(mark);
  draw();
}
