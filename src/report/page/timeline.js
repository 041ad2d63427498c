// The state over time. `shares[state - 1][slice]` is the state's part of that slice of the rows,
// from 0 (absent) to `full`.

function showTimeline({ shares, full, span }, describe) {
  const [states, { inputs }] = [shares.length, data];
  const isCrowded = states > 24;
  const figure = new Figure("timeline", "State over time", () => Math.min(300, 110 + 14 * states), { isWide: true, right: 34 });
  const x = d3.scaleLinear().domain(span);
  // Among many states, the large ones get more room.
  const y = (isCrowded ? d3.scaleLog() : d3.scaleLinear()).domain([0.5, states + 0.5]);
  // More borders than this would hide the states.
  const borders = inputs.length <= 60 ? inputs.filter(({ start }) => start > span[0] && start < span[1]) : [];

  function boxOf(state, slice, leastSize) {
    const [top, bottom, sliceWidth] = [y(state - 0.4), y(state + 0.4), figure.width / shares[0].length];
    const [width, height] = [Math.max(sliceWidth, leastSize / 2), Math.max(bottom - top, leastSize)];
    return [slice * sliceWidth, (top + bottom - height) / 2, width, height];
  }

  function draw() {
    x.range([0, figure.width]);
    y.range([0, figure.height]);
    figure.bitmap((fill) => shares.forEach((row, index) => {
      const [, top, width, height] = boxOf(index + 1, 0, 1.4);
      const step = figure.width / row.length;
      // A tint at a time, and a run of slices as one box: there may be a million slices in all.
      for (const share of d3.range(1, full + 1)) {
        const tint = d3.rgb(colourOf(index + 1)).copy({ opacity: 0.3 + (0.7 * share) / full }).formatRgb();
        for (let first = row.indexOf(share), last; first >= 0; first = row.indexOf(share, last + 1)) {
          for (last = first; row[last + 1] === share; ) last++;
          fill(tint, first * step, top, (last - first) * step + width, height);
        }
      }
    }));
    figure.plot.append("path")
      .attr("d", borders.map((input) => `M${x(input.start)},0V${figure.height}`).join(""))
      .attr("stroke", INK).attr("stroke-dasharray", "3 3");
    figure.bottomAxis(wholeNumberAxis(d3.axisBottom, x, within(figure.width / 120, 2, 7)), "row");
    const roundStates = [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000].filter((state) => state <= states);
    const ticks = isCrowded ? roundStates : d3.range(1, states + 1, states > 16 ? 2 : 1);
    figure.leftAxis(d3.axisLeft(y).tickValues(ticks).tickFormat(whole), "state");
  }

  function mark(state) {
    const layer = figure.startMarks(state, 0.82);
    if (!(state > 0)) return;
    const visited = d3.range(shares[0].length).filter((slice) => shares[state - 1][slice]);
    layer.append("path").attr("d", `M0,${y(state)}H${figure.width}`).attr("stroke", GREY);
    layer.append("path").attr("fill", colourOf(state))
      .attr("d", visited.map((slice) => rectanglePath(...boxOf(state, slice, 8))).join(""));
  }

  figure.note.text(
    "The darker a mark, the more of that stretch is spent in the state." +
    (borders.length ? " Dashed lines part the inputs." : ""),
  );
  figure.onPointer((atX, atY) => {
    const state = within(Math.round(y.invert(atY)), 1, states);
    const row = within(Math.floor(x.invert(atX)), span[0], span[1] - 1);
    const input = inputs.findLast(({ start }) => start <= row);
    return { state, text: `${describe(state)}\nAround row ${row - input.start} of ${input.name}` };
  });
  const reach = (state) => ({ x: 0, y: y(state), text: describe(state) });
  figure.onKeys("The arrow keys go through the states, and Enter keeps one marked.", figure.stateKeys(states, reach));
  figure.show(draw, mark);
}
