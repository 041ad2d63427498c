// The table of states, which sorts by any column. Noise, and the states that are not listed, come last.

function showStateTable(hasTime) {
  const { states, inputs, rest } = data;
  // JSON has no infinity.
  const energy = (value) => (value === null ? "∞" : value.toFixed(2));
  const field = (key) => (state) => state[key];
  const unlisted = data.stateCount - states.length;
  const nameOf = (state) => (state > 0 ? String(state) : state === NOISE ? "noise" : `${whole(unlisted)} more`);
  const columns = [
    { name: "State", value: field("state"), format: nameOf },
    ...data.kept.map((name, at) => ({ name, value: (state) => state.kept?.[at], format: String, isText: true })),
    { name: "Rows", value: field("size"), format: whole },
    { name: data.isWeighted ? "Share of weight" : "Share", value: field("share"), format: percent },
    data.isWeighted && { name: "Free energy", value: field("stateEnergy"), format: energy },
    data.columnCount > 0 && { name: "Lowest free energy", value: field("freeEnergy"), format: energy },
    states.some((state) => state.barrier !== undefined) && { name: "Barrier", value: field("barrier"), format: energy },
    states.some((state) => state.stability !== undefined) && { name: "Stability", value: field("stability"), format: energy },
    hasTime && { name: "Mean lifetime", value: field("lifetime"), format: d3.format(",.1f") },
    data.columnCount > 0 && { name: "Represent\u00adative row", value: field("row"), format: String },
  ].filter(Boolean);

  const panel = page.select("#views").classed("with-table", true).insert("section", "#figures").attr("id", "state-table");
  panel.append("h2").text("Table of states");
  const scroller = panel.append("div").attr("class", "scroller");
  const table = scroller.append("table").attr("role", "grid").attr("aria-label", "Table of states");
  const heads = table.append("thead").append("tr").selectAll().data(columns).join("th").attr("scope", "col");
  let rows = table.append("tbody").selectAll().data([...states, ...rest]).join("tr");
  const cellsOf = (state) => columns.map((column) => ({ column, value: column.value(state) }));
  rows.selectAll().data(cellsOf).join("td").text(({ column, value }) => (value === undefined ? "" : column.format(value)));
  table.selectAll("th").classed("text", (column) => column.isText);
  table.selectAll("td").classed("text", ({ column }) => column.isText);
  rows.select("td").each(function ({ state }) {
    this.prepend(d3.create("span").attr("class", "swatch").style("background", colourOf(state)).node());
  });

  // The table is one stop of the Tab key, and the arrows move within it.
  const letTabStopAt = (row) => rows.attr("tabindex", function () { return this === row ? 0 : -1; });
  function sortBy(column, order) {
    const isOfNumbers = column.isText && states.every((state) => !Number.isNaN(Number(column.value(state))));
    const key = (state) => (isOfNumbers ? Number(column.value(state)) : column.value(state)) ?? Infinity;
    heads.attr("aria-sort", (other) => (other === column ? order : null));
    rows = rows.sort((a, b) => (a.state < 0) - (b.state < 0) || d3[order](key(a), key(b)) || a.state - b.state);
    letTabStopAt(rows.node());
    scroller.property("scrollTop", 0);
  }
  heads.append("button").text((column) => column.name).on("click", function (_, column) {
    sortBy(column, this.parentNode.getAttribute("aria-sort") === "ascending" ? "descending" : "ascending");
  });
  sortBy(columns[0], "ascending");

  function inspect({ state, row, place, kept = [] }) {
    if (state < 0) return { state };
    const input = inputs.findLast(({ start }) => start <= row);
    const origin = inputs.length > 1 ? `row ${row - input.start} of ${input.name}` : `row ${row}`;
    const names = kept.map((value, at) => `\n${data.kept[at]}: ${value}`);
    const values = place.map((value, at) => `\n${data.coordinates[at]} = ${brief(value)}`);
    return { state, text: `${data.columnCount ? "Representative" : "First"}: ${origin}${[...names, ...values].join("")}` };
  }
  function move(steps) {
    const all = rows.nodes();
    all[within(all.indexOf(host.shadowRoot.activeElement) + steps, 0, all.length - 1)].focus();
  }
  makePointable(rows, (_, state) => inspect(state));
  onKeys(rows, { ...stepKeys(move, ["ArrowUp"], ["ArrowDown"]), ...pinKeys });
  rows.on("blur", () => pointAt(null)).on("focus", function (_, state) {
    const { left, bottom } = this.getBoundingClientRect();
    letTabStopAt(this);
    stepTo(inspect(state), { clientX: left + 60, clientY: bottom - 8 });
  });

  let marked = null;
  const byState = new Map(rows.nodes().map((row) => [row.__data__.state, row]));
  marking.follow((state) => {
    d3.select(marked).classed("marked", false).attr("aria-selected", null);
    marked = d3.select(byState.get(state) ?? null).classed("marked", true).attr("aria-selected", true).node();
    const box = scroller.node();
    if (!marked || box.matches(":hover")) return;
    // Not scrollIntoView, which would move the whole page from under the pointer.
    const offset = marked.offsetTop - box.scrollTop;
    if (offset < heads.node().offsetHeight || offset > box.clientHeight - marked.offsetHeight) {
      box.scrollTop = marked.offsetTop - box.clientHeight / 2;
    }
  });

  panel.append("p").attr("class", "note").text(
    "Point at a state, or reach it with the arrow keys, to mark it in every view. A click or Enter keeps it marked. " +
    `Energies are in kT${hasTime ? ", and lifetimes in clustered rows" : ""}. Rows count from\u00a00.`,
  );
}
