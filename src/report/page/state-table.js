// The table of states, which sorts by any column.

function showStateTable(states, inputs, coordinates) {
  // JSON has no infinity.
  const energy = (value) => (value === null ? "∞" : value.toFixed(2));
  const columns = [
    { name: "State", key: "state", format: String },
    { name: "Rows", key: "size", format: whole },
    { name: data.isWeighted ? "Weighted share" : "Share", key: "share", format: d3.format(".2%") },
    ...(data.isWeighted ? [{ name: "Free energy", key: "stateEnergy", format: energy }] : []),
    { name: "Lowest free energy", key: "freeEnergy", format: energy },
    { name: "Mean lifetime", key: "lifetime", format: d3.format(",.1f") },
    { name: "Represent\u00adative row", key: "row", format: String },
  ];
  const panel = d3.select("#state-table");
  const rows = panel.select("tbody").selectAll().data(states).join("tr").attr("tabindex", 0);
  rows.selectAll().data((state) => columns.map(({ key, format }) => format(state[key]))).join("td").text(String);
  rows.select("td").each(function ({ state }) {
    this.prepend(d3.create("span").attr("class", "swatch").style("background", colourOf(state)).node());
  });

  const heads = panel.select("thead").append("tr").selectAll().data(columns).join("th");
  function sortBy(column, order) {
    heads.attr("aria-sort", (other) => (other === column ? order : null));
    rows.sort((a, b) => d3[order](a[column.key], b[column.key]) || a.state - b.state);
  }
  heads.append("button").text((column) => column.name).on("click", function (_, column) {
    sortBy(column, this.parentNode.ariaSort === "ascending" ? "descending" : "ascending");
  });
  sortBy(columns[0], "ascending");

  makePointable(rows, (_, { state, row, place }) => {
    const input = inputs.findLast(({ start }) => start <= row);
    const origin = inputs.length > 1 ? `row ${row - input.start} of ${input.name}` : `row ${row}`;
    const values = place.map((value, at) => `\n${coordinates[at].name} = ${d3.format(".4~g")(value)}`);
    return { state, text: `Representative: ${origin}${values.join("")}` };
  });
  rows
    .on("focus", (_, { state }) => marking.set({ pointed: state }))
    .on("blur", () => marking.set({ pointed: 0 }));

  marking.follow((state) => {
    const row = rows.classed("marked", (entry) => entry.state === state).filter(".marked").node();
    const scroller = panel.select(".scroller").node();
    if (!row || scroller.matches(":hover")) return;
    // Not scrollIntoView, which would move the whole page from under the pointer.
    const offset = row.offsetTop - scroller.scrollTop;
    if (offset < 70 || offset > scroller.clientHeight - row.offsetHeight) {
      scroller.scrollTop = row.offsetTop - scroller.clientHeight / 2;
    }
  });

  const unlisted = data.stateCount - states.length;
  panel.select(".note").text(
    "Point at a state to mark it in every view; click to keep it marked. " +
    "Lifetimes are in rows, which count from\u00a00." +
    (unlisted ? ` The ${whole(unlisted)} smallest states are not listed, and are grey in the map.` : ""),
  );
}
