// The state over time. `shares[state - 1][slice]` is the state's part of that slice of the rows,
// from 0 (absent) to `full`. The last line is that of the noise.

function showTimeline({ shares, full, span }, describe) {
  const [states, { inputs }] = [shares.length - 1, data];
  // The room for the noise, beneath the states.
  const beneath = data.noise ? 18 : 0;
  const heightFor = () => Math.min(300, 110 + 14 * states) + beneath;
  const figure = new Figure("timeline", "State over time", heightFor, { isWide: true, right: 34 });
  const x = d3.scaleLinear().domain(span);
  const y = stateScale(states, 24);
  const lines = [...d3.range(1, states + 1), ...(data.noise ? [NOISE] : [])];
  const sharesOf = (state) => shares.at(state > 0 ? state - 1 : -1);
  const middleOf = (state) => (state > 0 ? y(state) : figure.height - beneath / 2);
  // More borders than this would hide the states.
  const borders = inputs.length <= 60 ? inputs.filter(({ start }) => start > span[0] && start < span[1]) : [];

  function boxOf(state, slice, leastSize) {
    const [top, bottom] = [-0.4, 0.4].map((side) => (state > 0 ? y(state + side) : middleOf(state) + side * beneath));
    const sliceWidth = figure.width / shares[0].length;
    const [width, height] = [Math.max(sliceWidth, leastSize / 2), Math.max(bottom - top, leastSize)];
    return [slice * sliceWidth, (top + bottom - height) / 2, width, height];
  }

  function draw() {
    x.range([0, figure.width]);
    y.range([0, figure.height - beneath]);
    figure.bitmap((fill) => lines.forEach((state) => {
      const [row, [, top, width, height]] = [sharesOf(state), boxOf(state, 0, 1.4)];
      const step = figure.width / row.length;
      // A tint at a time, and a run of slices as one box: there may be a million slices in all.
      for (const share of d3.range(1, full + 1)) {
        const tint = d3.rgb(state > 0 ? colourOf(state) : "#6b7785").copy({ opacity: 0.3 + (0.7 * share) / full }).formatRgb();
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
    figure.leftAxis(stateAxis(d3.axisLeft, y, states > 24 ? 20 : 16), "state");
    if (data.noise) figure.axis(d3.axisLeft(d3.scaleOrdinal(["noise"], [middleOf(NOISE)])), null);
  }

  function mark(state) {
    const layer = figure.startMarks(state, 0.82);
    if (!lines.includes(state)) return;
    const visited = d3.range(shares[0].length).filter((slice) => sharesOf(state)[slice]);
    layer.append("path").attr("d", `M0,${middleOf(state)}H${figure.width}`).attr("stroke", GREY);
    layer.append("path").attr("fill", colourOf(state))
      .attr("d", visited.map((slice) => rectanglePath(...boxOf(state, slice, 8))).join(""));
  }

  figure.note.text(
    "The darker a mark, the more of that stretch is spent in the state." +
    (borders.length ? " Dashed lines part the inputs." : ""),
  );
  figure.onPointer((atX, atY) => {
    const state = beneath && atY > figure.height - beneath ? NOISE : within(Math.round(y.invert(atY)), 1, states);
    const row = within(Math.floor(x.invert(atX)), span[0], span[1] - 1);
    const input = inputs.findLast(({ start }) => start <= row);
    return { state, text: `${describe(state)}\nAround row ${row - input.start} of ${input.name}` };
  });
  const reach = (state) => ({ x: 0, y: y(state), text: describe(state) });
  figure.onKeys(STATE_KEYS_HELP, figure.stateKeys(states, reach));
  figure.show(draw, mark);
}
