// What both pages share: the data, the colours, and the state that the reader points at.
// Text from the data only ever goes through `.text()`, so that it cannot become markup.

const data = JSON.parse(document.getElementById("data").textContent);

async function unpack(packed) {
  const bytes = Uint8Array.from(atob(packed), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

const INK = "#1f2933";
const GREY = "#b9c0c9";
// Both sets are made for colour-blind readers: Okabe and Ito's, and Paul Tol's "muted".
const FIRST_COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442"];
const LATER_COLOURS = [
  "#332288", "#999933", "#882255", "#44aa99", "#ddcc77", "#aa4499", "#117733", "#88ccee", "#cc6677",
];

// State 0 stands for all those that the page does not list.
function colourOf(state) {
  if (!state) return GREY;
  const later = state - 1 - FIRST_COLOURS.length;
  return later < 0 ? FIRST_COLOURS[state - 1] : LATER_COLOURS[later % LATER_COLOURS.length];
}

const whole = d3.format(",d");
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

// The marked state is the one under the pointer, or else the one last clicked, or else 0.
const marking = {
  pointed: 0,
  pinned: 0,
  state: 0,
  views: [],
  follow(view) {
    this.views.push(view);
  },
  set(change) {
    Object.assign(this, change);
    const state = this.pointed || this.pinned;
    if (state === this.state) return;
    this.state = state;
    for (const view of this.views) view(state);
  },
};

const tooltip = d3.select("body").append("div").attr("id", "tooltip").property("hidden", true);

function showTooltip(event, text) {
  tooltip.property("hidden", !text).text(text ?? "");
  const { offsetWidth, offsetHeight } = tooltip.node();
  const beside = (at, size, room) => (at + size + 20 < room ? at + 14 : at - size - 14) + "px";
  tooltip.style("left", beside(event.clientX, offsetWidth, innerWidth));
  tooltip.style("top", beside(event.clientY, offsetHeight, innerHeight));
}

// `inspect(event, datum)` says what is under the pointer: `{state, text}`, both optional.
function makePointable(selection, inspect) {
  selection
    .on("pointermove", (event, datum) => {
      const { state = 0, text } = inspect(event, datum) ?? {};
      marking.set({ pointed: state });
      showTooltip(event, text);
    })
    .on("pointerleave", (event) => {
      marking.set({ pointed: 0 });
      showTooltip(event, null);
    })
    .on("click", (event, datum) => {
      const { state = 0 } = inspect(event, datum) ?? {};
      marking.set({ pinned: state === marking.pinned ? 0 : state });
    });
}

d3.select(window).on("keydown", (event) => {
  if (event.key === "Escape") marking.set({ pointed: 0, pinned: 0 });
});

function showHeading(title, summary) {
  document.title = title;
  d3.select("h1").text(title);
  d3.select("#summary").text(summary);
  const list = d3.select("#provenance dl");
  for (const [name, value] of data.provenance) {
    list.append("dt").text(name);
    list.append("dd").text(value);
  }
}
