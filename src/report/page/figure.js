// A figure is one SVG that carries its own styles, so that a saved copy looks like the page.

// Pixels per SVG unit, in embedded bitmaps and in a saved PNG.
const RESOLUTION = 3;
// In characters. Longer labels would run into each other, or into the name of the axis.
const LONGEST_TICK = 6;

const MARGIN = { top: 10, bottom: 44 };
const STATE_KEYS_HELP = `The arrow keys go through the ${NOUN}s, and Enter keeps one marked.`;
const ZOOM_HELP = "Ctrl and the wheel, or + and −, zoom; dragging, or ← and →, moves.";
const figures = [];

// Figures are drawn anew for each width, so that their text keeps its size.
const fitFigures = () => figures.forEach((figure) => figure.fit());
new ResizeObserver(() => requestAnimationFrame(fitFigures)).observe(host);
for (const [name, isPrinting] of [["beforeprint", true], ["afterprint", false]]) {
  window.addEventListener(name, () => {
    page.classed("printing", isPrinting);
    fitFigures();
  });
}

class Figure {
  // `heightFor(width)` is of the whole figure. `left` and `right` are the margins there.
  constructor(id, title, heightFor, { isWide = false, left = 62, right = 24 } = {}) {
    Object.assign(this, { id, title, heightFor, left, right, fileName: () => id });
    this.section = addSection(id, title, isWide);
    this.svg = this.section.append("svg")
      .attr("role", "application")
      .attr("tabindex", 0)
      .attr("font-family", "Helvetica, Arial, sans-serif")
      .attr("font-size", 12)
      .attr("color", INK)
      .on("blur", () => pointAt(null))
      .on("pointerleave.cursor blur.cursor", () => this.showCursor(null));
    this.svg.append("rect").attr("width", "100%").attr("height", "100%").attr("fill", "white");
    this.clip = this.svg.append("clipPath").attr("id", `${id}-clip`).append("rect");
    this.frame = this.svg.append("g").attr("transform", `translate(${left},${MARGIN.top})`);
    const clipped = this.frame.append("g").attr("clip-path", `url(#${id}-clip)`);
    [this.plot, this.marks, this.cursor] =
      ["plot", "marks", "cursor"].map((name) => clipped.append("g").attr("class", name));
    this.axes = this.frame.append("g");
    this.surface = this.frame.append("rect")
      .attr("class", "surface").attr("fill", "none").attr("stroke", INK).attr("pointer-events", "all");
    this.note = this.section.append("p").attr("class", "note");
  }

  // `draw()` starts from an empty figure, and `mark(state)` comes after it and with each change.
  show(draw, mark = () => {}) {
    this.redraw = () => {
      this.clear();
      draw();
      mark(marking.state);
    };
    marking.follow(mark);
    this.offerSaving();
    figures.push(this);
    this.fit();
  }

  // Redraws at once, unless that was done in this frame. A wheel or a drag may ask many times in one.
  redrawSoon() {
    if (this.waiting) return void (this.isStale = true);
    this.redraw();
    this.waiting = requestAnimationFrame(() => {
      const { isStale } = this;
      this.waiting = this.isStale = false;
      if (isStale) this.redrawSoon();
    });
  }

  // Rings a point `[x, y]` of the plot, or none.
  showCursor(point) {
    this.cursor.selectAll("circle").data(point ? [point] : []).join("circle")
      .attr("cx", ([x]) => x).attr("cy", ([, y]) => y).attr("r", 4).attr("fill", "none").attr("stroke", INK).attr("stroke-width", 1.5);
  }

  // Adds the buttons, the wheel and dragging, and gives the keys. `zoomBy(factor)` goes to the marked state,
  // `zoomAt(factor, point)` keeps a point in place, and `moveBy(right, down)` moves the view.
  offerZoom(what, { zoomBy, zoomAt, moveBy, reset }) {
    const mayDrag = (event) => !event.button && this.times > 1;
    this.surface
      .call(d3.drag().clickDistance(3).filter(mayDrag).on("drag", ({ dx, dy }) => moveBy(-dx, -dy)))
      .on("wheel", (event) => {
        if (!event.ctrlKey) return;
        event.preventDefault();
        zoomAt(2 ** -within(event.deltaY / 50, -1, 1), d3.pointer(event, this.frame.node()));
      }, { passive: false });
    const [closer, further] = [() => zoomBy(2), () => zoomBy(0.5)];
    for (const [text, title, action] of [["+", "Zoom in", closer], ["−", "Zoom out", further], ["Reset", `Reset: show ${what}`, reset]]) {
      this.button(text, title, action).classed("zoom", true);
    }
    const sideways = (widths) => () => moveBy(widths * this.width, 0);
    return { ArrowLeft: sideways(-0.2), ArrowRight: sideways(0.2), "+": closer, "=": closer, "-": further, 0: reset };
  }

  // `times` is the magnification, or false where there can be none. A finger scrolls the page unless it is zoomed.
  showZoom(times) {
    this.times = times;
    this.section.selectAll(".zoom").property("disabled", !times);
    this.svg.style("touch-action", times > 1 ? "none" : null);
    this.surface.style("touch-action", null);
  }

  fit() {
    // In a hidden tab of a notebook it has no width yet.
    const outerWidth = Math.max(220, Math.floor(this.svg.node().getBoundingClientRect().width) || 600);
    if (outerWidth === this.outerWidth) return;
    const outerHeight = Math.round(this.heightFor(outerWidth));
    const [width, height] = [outerWidth - this.left - this.right, outerHeight - MARGIN.top - MARGIN.bottom];
    Object.assign(this, { outerWidth, outerHeight, width, height });
    this.svg.attr("viewBox", [0, 0, outerWidth, outerHeight]);
    for (const rectangle of [this.clip, this.surface]) rectangle.attr("width", width).attr("height", height);
    this.redraw();
  }

  cover(parent) {
    return parent.append("rect").attr("width", this.width).attr("height", this.height);
  }

  clear() {
    for (const layer of [this.plot, this.marks, this.cursor, this.axes]) layer.selectChildren().remove();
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
    this.axisName(name, `translate(${this.width / 2},${this.height + 37})`, this.outerWidth);
  }

  leftAxis(axis, name) {
    const labels = this.axis(axis, null).selectAll("text");
    if (labels.nodes().some((label) => label.textContent.length > LONGEST_TICK)) {
      // Centred on its tick, the top label could be cut off.
      const anchor = (value) => (axis.scale()(value) < 30 ? "end" : "middle");
      labels.attr("transform", "translate(-15,0) rotate(-90)").attr("x", 0).attr("text-anchor", anchor);
    }
    this.axisName(name, `translate(-49,${this.height / 2}) rotate(-90)`, this.outerHeight);
  }

  axis(axis, transform) {
    const group = this.axes.append("g").attr("transform", transform).call(axis.tickSizeOuter(0).offset(0))
      .attr("font-family", null).attr("font-size", 11);
    group.select(".domain").remove();
    return group;
  }

  axisName(name, transform, room) {
    this.axes.append("text").attr("class", "axis-name").attr("transform", transform)
      .attr("text-anchor", "middle").attr("font-size", 13).attr("fill", INK).text(labelText(name, Math.floor(room / 8.5)));
  }

  // `paint(fill, disc)` calls `fill(colour, x, y, width, height)` or `disc(colour, x, y, radius)`, in the figure's units.
  bitmap(paint) {
    const canvas = newCanvas(this.width, this.height);
    const context = canvas.getContext("2d");
    // Nudged, so that two cells round their common edge alike when it falls on half a pixel.
    const pixel = (at) => Math.round(at * RESOLUTION + 1e-6);
    let current;
    // Parsing a colour costs more than filling a cell.
    const use = (colour) => colour === current || (context.fillStyle = current = colour);
    const fill = (colour, x, y, width, height) => {
      use(colour);
      context.fillRect(pixel(x), pixel(y), pixel(x + width) - pixel(x), pixel(y + height) - pixel(y));
    };
    paint(fill, (colour, x, y, radius) => {
      use(colour);
      context.beginPath();
      context.arc(x * RESOLUTION, y * RESOLUTION, radius * RESOLUTION, 0, 2 * Math.PI);
      context.fill();
    });
    this.plot.append("image").attr("width", this.width).attr("height", this.height)
      .attr("xlink:href", canvas.toDataURL());
  }

  onPointer(inspect) {
    makePointable(this.surface, (event) => inspect(...d3.pointer(event, this.frame.node())));
  }

  // Of a point of the plot, in the window.
  placeOf(x, y) {
    const { left, top } = this.surface.node().getBoundingClientRect();
    return { clientX: left + within(x, 0, this.width), clientY: top + within(y, 0, this.height) };
  }

  onKeys(help, actions) {
    onKeys(this.svg.attr("aria-label", `${this.title}. ${help}`), actions);
  }

  // The keys that go from state to state. `reach(state)` gives its `{x, y, text}`.
  stateKeys(count, reach) {
    const move = (steps) => {
      if (!count) return;
      const state = within(Math.max(0, marking.state) + steps, 1, count);
      const { x, y, text } = reach(state);
      stepTo({ state, text }, this.placeOf(x, y));
    };
    return { ...stepKeys(move, ["ArrowUp", "ArrowLeft"], ["ArrowDown", "ArrowRight"]), ...pinKeys };
  }

  button(text, title, action) {
    return this.section.select(".heading").append("button")
      .attr("title", title).attr("aria-label", title).text(text).on("click", action);
  }

  offerSaving() {
    const name = (extension) => `${this.fileName()}.${extension}`;
    this.button("SVG", `Save as SVG: ${this.title}`, () => download(this.asSvg(), name("svg")));
    this.button("PNG", `Save as PNG: ${this.title}`, async () => download(await this.asPng(), name("png")));
  }

  asSvg() {
    const copy = d3.select(this.svg.node().cloneNode(true));
    copy.attr("role", "img").attr("tabindex", null).attr("aria-label", this.title);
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
function labelText(text, most) {
  const characters = [...text.replace(/[\p{Cc}\p{Noncharacter_Code_Point}]/gu, " ")];
  return characters.length > most ? `${characters.slice(0, most - 1).join("")}…` : characters.join("");
}

// Legible on any ground: a white copy lies under the text.
function addLabel(parent, text, x, y, anchor = "middle") {
  const label = parent.append("g").attr("class", "label").attr("transform", `translate(${x},${y})`)
    .attr("text-anchor", anchor).attr("font-size", 11).attr("font-weight", "bold");
  label.append("text").attr("dy", "0.35em").text(text)
    .attr("stroke", "white").attr("stroke-width", 4.5).attr("stroke-linejoin", "round");
  label.append("text").attr("dy", "0.35em").attr("fill", INK).text(text);
}

// Adds each `{text, x, y}` that does not collide with an earlier one, and gives those.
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
  return placed;
}

function labelAt(labels, x, y) {
  const covers = (label) => Math.abs(label.x - x) <= 3.5 * label.text.length + 2 && Math.abs(label.y - y) <= 6.5;
  return labels.find(covers);
}

const rectanglePath = (x, y, width, height) => `M${x},${y}h${width}v${height}h${-width}z`;

function numberAxis(side, scale) {
  const largest = d3.max(scale.domain(), Math.abs);
  const format = largest >= 1e9 || largest < 1e-3 ? "~e" : largest >= 1e4 ? ",~f" : "~f";
  const count = within(Math.floor(d3.max(scale.range()) / 56), 2, 6);
  const isLong = scale.ticks(count).map(scale.tickFormat(count, format)).some((label) => label.length > LONGEST_TICK);
  return side(scale).ticks(isLong ? count / 2 : count, format);
}

function logAxis(side, scale) {
  const [low, high] = scale.domain();
  const [first, last] = [Math.floor(Math.log10(low)), Math.log10(high)];
  const room = d3.max(scale.range()) / (last - Math.log10(low));
  const powers = d3.range(first, last + 1e-9, Math.ceil(34 / room));
  const values = d3.cross(powers, room > 100 ? [1, 2, 5] : [1], (power, factor) => factor * 10 ** power);
  const format = (value) => d3.format(value < 1 ? "~g" : "~s")(value);
  return side(scale).tickValues(values.filter((value) => low <= value && value <= high)).tickFormat(format);
}

function wholeNumberAxis(side, scale, count) {
  return side(scale).tickValues(scale.ticks(count).filter(Number.isInteger)).tickFormat(whole);
}

// Among more than `many` states, the large ones get more room.
const stateScale = (count, many) => (count > many ? d3.scaleLog() : d3.scaleLinear()).domain([0.5, count + 0.5]);

function stateAxis(side, scale, most) {
  const count = Math.floor(scale.domain()[1]);
  const round = [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000].filter((state, at) => state <= count && (most > 16 || at % 3 === 0));
  return side(scale).tickValues(scale.base ? round : d3.range(1, count + 1, Math.ceil(count / most))).tickFormat(whole);
}
