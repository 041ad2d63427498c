// A figure is one SVG that carries its own styles, so that a saved copy looks like the page.

// Pixels per SVG unit, in embedded bitmaps and in a saved PNG.
const RESOLUTION = 3;
// In characters. Longer labels would run into each other, or into the name of the axis.
const LONGEST_TICK = 6;

class Figure {
  constructor(id, outerWidth, outerHeight, rightMargin = 34) {
    const margin = { left: 62, top: 10, right: rightMargin, bottom: 44 };
    Object.assign(this, { id, outerWidth, outerHeight });
    this.width = outerWidth - margin.left - margin.right;
    this.height = outerHeight - margin.top - margin.bottom;
    this.section = d3.select(`#${id}`);
    this.svg = this.section.append("svg")
      .attr("viewBox", [0, 0, outerWidth, outerHeight])
      .attr("role", "img")
      .attr("aria-label", this.section.select("h2").text())
      .attr("font-family", "Helvetica, Arial, sans-serif")
      .attr("font-size", 12)
      .attr("color", INK);
    this.svg.append("rect").attr("width", outerWidth).attr("height", outerHeight).attr("fill", "white");
    this.svg.append("clipPath").attr("id", `${id}-clip`).call((clip) => this.cover(clip));
    this.frame = this.svg.append("g").attr("transform", `translate(${margin.left},${margin.top})`);
    const clipped = this.frame.append("g").attr("clip-path", `url(#${id}-clip)`);
    [this.plot, this.marks] = ["plot", "marks"].map((name) => clipped.append("g").attr("class", name));
    this.axes = this.frame.append("g");
    this.surface = this.cover(this.frame)
      .attr("class", "surface").attr("fill", "none").attr("stroke", INK).attr("pointer-events", "all");
    this.note = this.section.append("p").attr("class", "note");
  }

  cover(parent) {
    return parent.append("rect").attr("width", this.width).attr("height", this.height);
  }

  clear() {
    for (const layer of [this.plot, this.marks, this.axes]) layer.selectChildren().remove();
  }

  // Removes the marks. For a state, fades the plot and gives the layer to draw it on.
  startMarks(state, fading = 0.72) {
    this.marks.attr("data-state", state || null).selectChildren().remove();
    if (!state) return null;
    this.cover(this.marks).attr("fill", "white").attr("opacity", fading);
    return this.marks;
  }

  bottomAxis(axis, name) {
    this.axis(axis, `translate(0,${this.height})`);
    this.axisName(name, `translate(${this.width / 2},${this.height + 37})`);
  }

  leftAxis(axis, name) {
    const labels = this.axis(axis, null).selectAll("text");
    if (labels.nodes().some((label) => label.textContent.length > LONGEST_TICK)) {
      // Centred on its tick, the top label could be cut off.
      const anchor = (value) => (axis.scale()(value) < 30 ? "end" : "middle");
      labels.attr("transform", "translate(-15,0) rotate(-90)").attr("x", 0).attr("text-anchor", anchor);
    }
    this.axisName(name, `translate(-49,${this.height / 2}) rotate(-90)`);
  }

  axis(axis, transform) {
    const group = this.axes.append("g").attr("transform", transform).call(axis.tickSizeOuter(0).offset(0))
      .attr("font-family", null).attr("font-size", 11);
    group.select(".domain").remove();
    return group;
  }

  axisName(name, transform) {
    this.axes.append("text").attr("class", "axis-name").attr("transform", transform)
      .attr("text-anchor", "middle").attr("font-size", 13).attr("fill", INK).text(labelText(name));
  }

  // `paint(fill)` calls `fill(colour, x, y, width, height)` for each cell, in the figure's units.
  bitmap(paint) {
    const canvas = newCanvas(this.width, this.height);
    const context = canvas.getContext("2d");
    // Nudged, so that two cells round their common edge alike when it falls on half a pixel.
    const pixel = (at) => Math.round(at * RESOLUTION + 1e-6);
    paint((colour, x, y, width, height) => {
      context.fillStyle = colour;
      context.fillRect(pixel(x), pixel(y), pixel(x + width) - pixel(x), pixel(y + height) - pixel(y));
    });
    this.plot.append("image").attr("width", this.width).attr("height", this.height)
      .attr("xlink:href", canvas.toDataURL());
  }

  onPointer(inspect) {
    makePointable(this.surface, (event) => inspect(...d3.pointer(event, this.frame.node())));
  }

  button(text, title, action) {
    this.section.select("header").append("button")
      .attr("title", title).attr("aria-label", title).text(text).on("click", action);
  }

  offerSaving() {
    this.button("SVG", "Save as SVG", () => download(this.asSvg(), `${this.id}.svg`));
    this.button("PNG", "Save as PNG", async () => download(await this.asPng(), `${this.id}.png`));
  }

  asSvg() {
    const copy = d3.select(this.svg.node().cloneNode(true));
    copy.attr("width", this.outerWidth).attr("height", this.outerHeight);
    return new Blob([new XMLSerializer().serializeToString(copy.node())], { type: "image/svg+xml" });
  }

  async asPng() {
    const image = new Image();
    image.src = `data:image/svg+xml,${encodeURIComponent(await this.asSvg().text())}`;
    await image.decode();
    const canvas = newCanvas(this.outerWidth, this.outerHeight);
    canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
    return new Promise((resolve) => canvas.toBlob(resolve));
  }
}

function newCanvas(width, height) {
  const size = { width: width * RESOLUTION, height: height * RESOLUTION };
  return Object.assign(document.createElement("canvas"), size);
}

function download(blob, name) {
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// Short enough for an axis, and free of the characters that XML forbids.
function labelText(text) {
  const characters = [...text.replace(/[\p{Cc}\p{Noncharacter_Code_Point}]/gu, " ")];
  return characters.length > 56 ? `${characters.slice(0, 55).join("")}…` : characters.join("");
}

// Legible on any ground: a white copy lies under the text.
function addLabel(parent, text, x, y, anchor = "middle") {
  const label = parent.append("g").attr("transform", `translate(${x},${y})`)
    .attr("text-anchor", anchor).attr("font-size", 11).attr("font-weight", "bold");
  label.append("text").attr("dy", "0.35em").text(text)
    .attr("stroke", "white").attr("stroke-width", 3).attr("stroke-linejoin", "round");
  label.append("text").attr("dy", "0.35em").attr("fill", INK).text(text);
}

// Adds each `{text, x, y}` that does not collide with an earlier one.
function addSpacedLabels(parent, labels) {
  const placed = [];
  for (const label of labels) {
    const collides = (other) =>
      Math.abs(other.x - label.x) < 3.5 * (other.text.length + label.text.length) + 4 &&
      Math.abs(other.y - label.y) < 13;
    if (placed.some(collides)) continue;
    placed.push(label);
    addLabel(parent, label.text, label.x, label.y);
  }
}

const rectanglePath = (x, y, width, height) => `M${x},${y}h${width}v${height}h${-width}z`;

function numberAxis(side, scale) {
  const largest = d3.max(scale.domain(), Math.abs);
  const format = largest >= 1e6 || largest < 1e-3 ? "~e" : "~f";
  const isLong = scale.ticks(6).map(scale.tickFormat(6, format)).some((label) => label.length > LONGEST_TICK);
  return side(scale).ticks(isLong ? 3 : 6, format);
}

function wholeNumberAxis(side, scale, count) {
  return side(scale).tickValues(scale.ticks(count).filter(Number.isInteger)).tickFormat(whole);
}
