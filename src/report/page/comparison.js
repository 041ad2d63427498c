// All states side by side, by the columns that tell them apart. `effects` are in hundredths.

function showComparison(columns, describe) {
  const [count, LINE] = [data.states.length, 20];
  const left = within(14 + 6.5 * d3.max(columns, ({ name }) => name.length), 62, 124);
  const figure = new Figure("comparison", `What sets the ${NOUN}s apart`, () => 54 + LINE * columns.length, { isWide: true, left });
  const x = stateScale(count, 60);
  const shade = d3.scaleDiverging([2.5, 0, -2.5], d3.interpolateRdBu).clamp(true);
  const spanOf = (state) => [x(state - 0.5), x(state + 0.5) - x(state - 0.5)];

  function draw() {
    x.range([0, figure.width]);
    figure.bitmap((fill) => columns.forEach(({ effects, isPeriodic }, line) => effects.forEach((effect, at) => {
      const [start, width] = spanOf(at + 1);
      fill(effect === null ? GREY : isPeriodic ? d3.interpolatePurples(Math.abs(effect) / 250) : shade(effect / 100), start, line * LINE, width, LINE - 1);
    })));
    const cells = columns.flatMap(({ effects, medians }, line) => medians.slice(0, 60).map((text, at) => ({ text, line, at, effect: effects[at] })));
    const fits = cells.every(({ text }) => 6.2 * text.length + 4 < figure.width / count);
    figure.plot.append("g").attr("text-anchor", "middle").attr("font-size", 11).selectAll().data(fits ? cells : []).join("text")
      .attr("x", ({ at }) => x(at + 1)).attr("y", ({ line }) => (line + 0.68) * LINE)
      .attr("fill", ({ effect }) => (Math.abs(effect) > 150 ? "white" : "black")).text(({ text }) => text);
    figure.bottomAxis(stateAxis(d3.axisBottom, x, figure.width / 26), NOUN);
    const y = d3.scaleLinear([-0.5, columns.length - 0.5], [0, figure.height]);
    figure.axis(d3.axisLeft(y).tickValues(d3.range(columns.length)).tickFormat((line) => labelText(columns[line].name, 17)), null);
  }

  function mark(state) {
    const layer = figure.startMarks(state, 0);
    if (!(state > 0)) return;
    const [start, width] = spanOf(state);
    layer.append("path").attr("d", rectanglePath(start, 1, width, figure.height - 2)).attr("fill", "none").attr("stroke", INK).attr("stroke-width", 2);
  }

  function read(state, { name, effects, medians, overall }) {
    const effect = effects[state - 1];
    if (effect === null) return `${name}: not shown`;
    return `${name}: median ${medians[state - 1]}, in all rows ${overall}; effect ${d3.format("+.2f")(effect / 100)}`;
  }
  figure.onPointer((atX, atY) => {
    const state = within(Math.round(x.invert(atX)), 1, count);
    return { state, text: `${describe(state)}\n${read(state, columns[within(Math.floor(atY / LINE), 0, columns.length - 1)])}` };
  });
  const reach = (state) => {
    const strongest = d3.greatest(columns, ({ effects }) => Math.abs(effects[state - 1]));
    return { x: x(state), y: 0, text: `${describe(state)}\n${read(state, strongest)}` };
  };
  figure.onKeys(STATE_KEYS_HELP, figure.stateKeys(count, reach));
  figure.note.text(
    `Red is higher than in the other rows, and blue lower; the darkest by 2.5 standard deviations or more. ${columns.some((own) => own.isPeriodic) ? "A periodic column is purple where it differs. " : ""}Numbers are medians.${
      columns.length < data.columnCount ? ` These are the ${columns.length} most telling of ${counted(data.columnCount, "column")}.` : ""}`,
  );
  figure.show(draw, mark);
}
