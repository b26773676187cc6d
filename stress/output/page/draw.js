// What the charts share. Text enters the page only as text nodes, never as markup.

const fleet = JSON.parse(document.getElementById("fleet").textContent);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}

const html = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);

const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const picture = (width, height, label) =>
  svg("svg", {viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label});

const path = (kind, d) => svg("path", {class: kind, d});

const words = (x, y, text, anchor = "start", kind = "") =>
  svg("text", {x, y, "text-anchor": anchor, class: kind}, text);

const note = text => html("p", {class: "note"}, text);

// Each entry is [class, path in 24 by 14, text].
const key = (...entries) => html("div", {class: "key"}, entries.filter(Boolean).map(
  ([kind, d, text]) => html("span", {}, svg("svg", {}, path(kind, d)), text)));

const triangle = (x, y, r) => `M${x - r},${y - r}h${2 * r}l${-r},${2 * r}z`;
const circle = (x, y, r) => `M${x - r},${y}a${r},${r} 0 1 0 ${2 * r},0a${r},${r} 0 1 0 ${-2 * r},0`;

const known = Number.isFinite;
const list = value => Array.isArray(value) ? value : [];
const most = values => values.reduce((a, b) => Math.max(a, b), -Infinity);
const least = values => values.reduce((a, b) => Math.min(a, b), Infinity);
const median = values => Float64Array.from(values).sort()[values.length >> 1];
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const byName = new Intl.Collator("en", {numeric: true}).compare;

function cut(text, length) {
  const letters = [...String(text)];
  return letters.length > length ? letters.slice(0, length - 1).join("") + "…" : letters.join("");
}

// Bytes have binary units, except that paths and links are shown in the units of --min-rate.
const baseOf = unit => ["B", "B/s", "GiB/s"].includes(unit) ? 1024 : 1000;

// The document counts bytes where bits are shown.
const factorOf = unit => unit === "Gb/s" ? 8 : 1;

const SYMBOLS = new Map([["GiB/s", "B/s"], ["GB/s", "B/s"], ["Gb/s", "b/s"], ["us", "µs"]]);

const powerOf = (value, unit) => unit === "us" || !(value >= 1) ? 0 :
  Math.min(5, Math.floor(Math.log(value * factorOf(unit)) / Math.log(baseOf(unit)) + 1e-9));

// How much of the document's unit makes one of the unit in which `value` is shown.
const sizeOf = (value, unit) => baseOf(unit) ** powerOf(value, unit) / factorOf(unit);

function show(value, unit) {
  if (!known(value)) return "unknown";
  const power = powerOf(value, unit);
  const scaled = value / sizeOf(value, unit);
  const digits = Number(scaled.toPrecision(scaled < 1000 ? 3 : 4));
  const prefix = baseOf(unit) === 1024 ? ["", "Ki", "Mi", "Gi", "Ti", "Pi"][power] :
    ["", "k", "M", "G", "T", "P"][power];
  const gap = prefix && baseOf(unit) === 1000 && !SYMBOLS.has(unit) ? " " : "";
  return `${digits} ${prefix}${gap}${SYMBOLS.get(unit) ?? unit}`;
}

function showTime(seconds) {
  const parts = [[seconds / 86400, "d"], [seconds / 3600 % 24, "h"], [seconds / 60 % 60, "m"],
    [seconds % 60, "s"]].filter(([count]) => count >= 1);
  return parts.slice(0, 2).map(([count, unit]) => Math.floor(count) + unit).join("") || "0";
}

// Round values that enclose `low` and `high` in about `count` steps.
function ticks(low, high, count, unit) {
  const scale = sizeOf(high, unit);
  const rough = (high - low || high || 1) / scale / count;
  const decade = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].find(factor => factor * decade >= rough) * decade * scale;
  const first = Math.floor(low / step);
  const steps = Math.min(Math.max(Math.ceil(high / step) - first, 1), 4 * count);
  return Array.from({length: steps + 1}, (_, i) => (first + i) * step);
}

const scale = (from, to, start, end) => value =>
  Math.round((start + (value - from) / (to - from) * (end - start)) * 10) / 10;

// `describe(x, y, event)` gives the text beside the pointer, or nothing. In a picture, x and y are
// in its own units.
function onHover(element, describe) {
  const tip = document.getElementById("tip");
  element.addEventListener("pointerleave", () => { tip.hidden = true; });
  element.addEventListener("pointermove", event => {
    const text = describe(...pointerIn(element, event), event);
    tip.hidden = !text;
    tip.textContent = text || "";
    tip.style.left = Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20)) + "px";
    tip.style.top = Math.max(0, Math.min(event.clientY + 16, innerHeight - tip.offsetHeight - 4)) + "px";
  });
}

function pointerIn(element, event) {
  const box = element.getBoundingClientRect();
  const zoom = element.viewBox ? element.viewBox.baseVal.width / box.width : 1;
  return [(event.clientX - box.left) * zoom, (event.clientY - box.top) * zoom];
}

// Its content is made when it is first opened.
function folded(title, make) {
  const details = html("details", {}, html("summary", {}, title));
  details.addEventListener("toggle", () => filled(details, {}, make()), {once: true});
  return details;
}

// One node is chosen at a time, and every chart marks it.
const chosen = {
  row: fleet.rows.find(row => row.series) ?? fleet.rows[0],
  watchers: [],
  watch(watcher) {
    this.watchers.push(watcher);
    if (this.row) watcher(this.row);
  },
  set(row) {
    if (!row) return;
    this.row = row;
    for (const watcher of this.watchers) watcher(row);
  },
};
