// What both pages share: the data, the colours, and the state that the reader points at.
// Text from the data only ever goes through `.text()`, so that it cannot become markup.

// A shadow root keeps ids and styles apart from those of a notebook, and of other reports in it.
const host = [...document.querySelectorAll(".clustering-page")].find((own) => !own.shadowRoot);
const data = JSON.parse(host.querySelector("script").textContent);
host.attachShadow({ mode: "open" }).append(host.querySelector("template").content);
const page = d3.select(host.shadowRoot.querySelector("main"));

async function unpack(packed) {
  if (!packed) return null;
  const bytes = Uint8Array.from(atob(packed), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

const INK = "#1f2933";
const GREY = "#b9c0c9";
const CHOSEN = "#d55e00";
// Both sets are made for colour-blind readers: Okabe and Ito's, and Paul Tol's "muted".
const FIRST_COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442"];
const LATER_COLOURS = [
  "#332288", "#999933", "#882255", "#44aa99", "#ddcc77", "#aa4499", "#117733", "#88ccee", "#cc6677",
];
// These can be marked as states can. The second is all those that the page does not list.
const [NOISE, UNLISTED] = [-1, -2];

function colourOf(state) {
  if (state <= 0) return state === UNLISTED ? "#6b7785" : GREY;
  const later = state - 1 - FIRST_COLOURS.length;
  return later < 0 ? FIRST_COLOURS[state - 1] : LATER_COLOURS[later % LATER_COLOURS.length];
}

// The page of a network has no such entry, and is about states.
const isAboutStates = data.isAboutStates ?? true;
const NOUN = isAboutStates ? "state" : "cluster";
const ENERGY_AXIS = isAboutStates ? "free energy (kT)" : "−ln density";

const whole = d3.format(",d");
const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
const withDigits = (value, digits) => d3.format(!value || (Math.abs(value) >= 1e-6 && Math.abs(value) < 1e12) ? `,.${digits}~r` : `.${digits}~g`)(value);
const brief = (value) => withDigits(value, 4);
// To the last digit that a value which is known within `step` still has.
function rounded(value, step) {
  const power = Math.ceil(Math.log10(step));
  const own = Math.round(value / 10 ** power) * 10 ** power;
  return own ? withDigits(own, within(Math.floor(Math.log10(Math.abs(own))) - power + 1, 1, 15)) : "0";
}
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const percent = (share) => d3.format(share >= 1e-3 || !share ? ".2%" : share >= 1e-9 ? ".2p" : ".1e")(share);

// The marked state is the one pointed at, or else the one last clicked, or else 0.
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
  pin(state) {
    this.set({ pinned: state === this.pinned ? 0 : state });
  },
};

const tooltip = page.select("#tooltip");

// Marks what is at a place in the window: `{state, text}`, both optional, or nothing.
function pointAt(found, { clientX, clientY } = {}) {
  marking.set({ pointed: found?.state ?? 0 });
  tooltip.property("hidden", !found?.text).text(found?.text ?? "");
  if (!found?.text) return;
  const [{ offsetWidth, offsetHeight }, box] = [tooltip.style("left", 0).node(), page.node().getBoundingClientRect()];
  const beside = (at, size, end) => (at + size + 20 < end ? at + 14 : at - size - 14);
  tooltip.style("left", `${Math.max(0, beside(clientX, offsetWidth, box.right) - box.left)}px`);
  tooltip.style("top", `${Math.max(0, beside(clientY, offsetHeight, Math.min(innerHeight, box.bottom)) - box.top)}px`);
}

// The same for the keyboard, which a screen reader follows.
function stepTo(found, place) {
  pointAt(found, place);
  page.select("#spoken").text(found.text ?? "");
}

// `inspect(event, datum)` says what is under the pointer.
function makePointable(selection, inspect) {
  selection
    .on("pointermove", (event, datum) => pointAt(inspect(event, datum), event))
    .on("pointerleave", () => pointAt(null))
    .on("click", (event, datum) => {
      // A finger points at nothing before it taps.
      const found = inspect(event, datum);
      marking.pin(found?.state ?? 0);
      pointAt({ text: found?.text, state: marking.pointed }, event);
    });
}

// `actions` are by the name of their key.
function onKeys(selection, actions) {
  selection.on("keydown", (event, datum) => {
    if (!Object.hasOwn(actions, event.key) || event.ctrlKey || event.altKey || event.metaKey) return;
    event.preventDefault();
    event.stopPropagation();
    actions[event.key](datum);
  });
}

// The keys that move along a list. `move(steps)` must stop at its ends.
const stepKeys = (move, back, forth) => ({
  ...Object.fromEntries([...back.map((key) => [key, () => move(-1)]), ...forth.map((key) => [key, () => move(1)])]),
  PageUp: () => move(-10),
  PageDown: () => move(10),
  Home: () => move(-Infinity),
  End: () => move(Infinity),
});
const pinKeys = { Enter: () => marking.pin(marking.state), " ": () => marking.pin(marking.state) };
const within = (value, low, high) => Math.max(low, Math.min(high, value));

window.addEventListener("keydown", (event) => {
  if (event.key !== "Escape") return;
  marking.set({ pinned: 0 });
  pointAt(null);
});

function addSection(id, title, isWide = false) {
  const section = page.select("#figures").append("section").attr("id", id).classed("wide", isWide);
  section.append("div").attr("class", "heading").append("h2").text(title);
  return section;
}

function showHeading(title, summary) {
  if ("clustering" in document.documentElement.dataset) document.title = title;
  page.select("h1").text(title);
  page.select("#summary").text(summary);
}

// The last of the page.
function showProvenance(isWide) {
  const list = addSection("provenance", "How this was made", isWide).append("dl").attr("tabindex", 0);
  for (const [name, value] of data.provenance) {
    list.append("dt").text(name);
    list.append("dd").text(value);
  }
}
