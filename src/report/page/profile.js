// The profile of the state that was last marked: its telling columns, kept values and typical rows.

function showProfile(profiles, describe) {
  const panel = page.select("#side").append("section").attr("id", "profile");
  const heading = panel.append("h2");
  const body = panel.append("div").attr("class", "scroller").attr("tabindex", 0).attr("role", "group").attr("aria-label", "Profile");
  const note = (text) => body.append("p").attr("class", "note").text(text);

  function show(state) {
    const { columns, kept, members, remark } = profiles[state - 1];
    heading.text(describe(state));
    body.selectChildren().remove();
    if (remark) note(`${capitalised(remark)}.`);
    const list = body.append("dl");
    for (const line of [...columns, ...kept]) {
      list.append("dt").text(line.name);
      const value = list.append("dd");
      if (columns.includes(line) && line.gist) value.append("b").text(`${line.gist}: `);
      value.append("span").text(line.own);
      if (line.all) value.append("small").text(`all rows: ${line.all}`);
    }
    if (columns.length) note("Medians, with the middle half of the rows in brackets.");
    if (!members.length) return;
    body.append("h3").text("Typical rows");
    const named = members.map(({ row, cells }) => [nameOfRow(row), cells.join(" | ")].filter(Boolean).join(": "));
    body.append("ul").selectAll().data(members[0].cells.length ? named : [named.join(", ")]).join("li").text(String);
  }
  marking.follow((state) => state > 0 && show(state));
  show(1);
}
