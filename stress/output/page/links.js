// The heat map of links: a row for each sender, and a column for each receiver.

const [FROM, TO, RATE, LATENCY, ERRORS] = [0, 1, 2, 3, 4];
const MOST_CELLS = 750;
const MOST_MARKS = 300;
const WORST_LINKS = 10;
const WORST_LINKS_OF_A_NODE = 4;

// From good to bad. It darkens steadily, so it also reads without color.
const RAMP = [[205, 233, 226], [128, 196, 200], [62, 134, 182], [56, 62, 138], [38, 12, 60]];

function shade(badness) {
  const at = Math.min(Math.max(badness, 0), 1) * (RAMP.length - 1);
  const i = Math.min(Math.floor(at), RAMP.length - 2);
  return RAMP[i].map((low, channel) => low + (RAMP[i + 1][channel] - low) * (at - i));
}

// The scale spans a factor of two at least, so that an even fabric looks even.
function linkScale(column) {
  const sorted = Float64Array.from(fleet.links.list.map(link => link[column]).filter(known)).sort();
  const middle = sorted[sorted.length >> 1];
  const [good, bad] = column === RATE ?
    [sorted[Math.floor(sorted.length * 0.95)], Math.min(sorted[0], middle / 2)] :
    [sorted[Math.floor(sorted.length * 0.05)], Math.max(sorted[Math.floor(sorted.length * 0.999)], middle * 2)];
  return {column, unit: column === RATE ? "Gb/s" : "us", good, bad, middle,
    badness: link => known(link[column]) ? (link[column] - good) / (bad - good) || 0 : -Infinity};
}

// Where nodes outnumber cells, a cell shows the worst of its links.
function paintLinks(canvas, heat) {
  const nodes = fleet.links.nodes.length;
  const cells = Math.min(nodes, MOST_CELLS);
  const worst = new Float32Array(cells * cells).fill(-Infinity);
  const image = new ImageData(cells, cells);
  const shades = Array.from({length: 256}, (_, i) => [...shade(i / 255), 255]);
  const small = html("canvas", {width: cells, height: cells});

  for (const link of fleet.links.list) {
    const at = Math.floor(link[FROM] * cells / nodes) * cells + Math.floor(link[TO] * cells / nodes);
    worst[at] = Math.max(worst[at], heat.badness(link));
  }
  worst.forEach((badness, at) => {
    if (badness > -Infinity)
      image.data.set(shades[Math.round(Math.min(Math.max(badness, 0), 1) * 255)], 4 * at);
  });
  small.getContext("2d").putImageData(image, 0, 0);
  canvas.width = canvas.height = cells * Math.ceil(2 * MOST_CELLS / cells);
  Object.assign(canvas.getContext("2d"), {imageSmoothingEnabled: false})
    .drawImage(small, 0, 0, canvas.width, canvas.height);
}

const cross = (x, y, r) => `M${x - r},${y - r}l${2 * r},${2 * r}m0,${-2 * r}l${-2 * r},${2 * r}`;

// One link among 250,000 is smaller than a dot, so those that matter get a mark of a fixed size.
function linkMarks(indexOf, center) {
  const placed = pairs => pairs.map(ends => ends.map(name => indexOf.get(name)))
    .filter(ends => ends.every(known));
  const blamed = placed(fleet.blame.map(blame => list(blame.nodes)).filter(ends => ends.length === 2));
  const wrong = [...blamed, ...fleet.links.list.filter(link => link[ERRORS] > 0)];
  const slow = placed(fleet.slow_links.map(link => [link.from, link.to]));
  const draw = (links, shape) => {
    const spots = new Map();
    for (const link of links) {
      const [x, y] = [center(link[TO]), center(link[FROM])];
      const spot = `${Math.floor(x / 14)} ${Math.floor(y / 14)}`;
      if (!spots.has(spot) && spots.size < MOST_MARKS) spots.set(spot, shape(x, y, 4.5));
    }
    return [...spots.values()].join("");
  };
  const [circles, crosses] = [draw(slow, circle), draw(wrong, cross)];
  return [path("halo", circles + crosses), path("circle", circles), path("cross", crosses)];
}

function linkMap(canvas) {
  const names = fleet.links.nodes;
  const indexOf = new Map(names.map((name, i) => [name, i]));
  const side = Math.min(660, Math.max(180, names.length * 44));
  const cell = side / names.length;
  const margin = 34 + 7.5 * most(names.map(name => cut(name, 14).length));
  const whole = margin + side + 8;
  const center = index => margin + (index + 0.5) * cell;
  const every = [1, 2, 5, 10, 20, 50, 100, 200, 500].find(each => each * cell >= 16) ??
    Math.ceil(16 / cell);
  const upright = (x, y, label) => filled(label, {transform: `translate(${x},${y}) rotate(-90)`}, []);
  const pointer = path("alone", "");
  const drawing = filled(picture(whole, whole, "Heat map of links"), {}, [
    names.flatMap((name, i) => i % every ? [] : [
      words(margin - 12, center(i) + 4, cut(name, 14), "end"),
      upright(center(i) + 4, margin - 12, words(0, 0, cut(name, 14)))]),
    words(margin + side / 2, 11, "to", "middle", "strong"),
    upright(11, margin + side / 2, words(0, 0, "from", "middle", "strong")),
    linkMarks(indexOf, center),
    pointer,
  ]);
  const under = (x, y) => [y, x].map(at => Math.floor((at - margin) / cell));

  onHover(drawing, (x, y) => {
    const [from, to] = under(x, y);
    if (!(from in names && to in names) || from === to) return null;
    const link = fleet.links.list.find(each => each[FROM] === from && each[TO] === to);
    return `${names[from]} → ${names[to]}\n` + (!link ? "not listed" :
      `${show(link[RATE], "Gb/s")}, ${show(link[LATENCY], "us")}, ${counted(link[ERRORS] ?? 0, "error")}`);
  });
  drawing.addEventListener("click", event => {
    const [from] = under(...pointerIn(drawing, event));
    chosen.set(fleet.rows.find(row => row.name === names[from]));
  });
  chosen.watch(row => {
    const at = center(indexOf.get(row.name));
    pointer.setAttribute("d", known(at) ?
      `${triangle(at, margin - 6, 4)}M${margin - 10},${at - 4}v8l8,-4z` : "");
  });
  canvas.style.left = canvas.style.top = `${100 * margin / whole}%`;
  canvas.style.width = canvas.style.height = `${100 * side / whole}%`;
  return html("div", {class: "map", style: `width: ${whole}px`}, canvas, drawing);
}

function worstLinks(heat) {
  const worse = (a, b) => (a[ERRORS] ?? 0) - (b[ERRORS] ?? 0) || heat.badness(a) - heat.badness(b) || 0;
  const listed = fleet.links.nodes.map(() => 0);
  const worst = [];
  // One slow NIC must not fill the table.
  for (const link of [...fleet.links.list].sort((a, b) => worse(b, a))) {
    if (Math.max(listed[link[FROM]], listed[link[TO]]) === WORST_LINKS_OF_A_NODE) continue;
    listed[link[FROM]]++;
    listed[link[TO]]++;
    if (worst.push(link) === WORST_LINKS) break;
  }
  const names = fleet.links.nodes;
  const cells = (tag, texts) => html("tr", {}, texts.map(text => html(tag, {}, text)));
  return html("table", {},
    html("thead", {}, cells("th", ["Worst links", heat.column === RATE ? "Rate" : "Latency", "Errors"])),
    html("tbody", {}, worst.map(link => cells("td", [
      `${cut(names[link[FROM]], 24)} → ${cut(names[link[TO]], 24)}`,
      show(link[heat.column], heat.unit), String(link[ERRORS] ?? "unknown")]))));
}

function linksSection() {
  const {nodes, list: links, total} = fleet.links;
  if (links.length === 0) return null;
  const canvas = html("canvas");
  const legend = html("div");
  const buttons = [[RATE, "Rate"], [LATENCY, "Latency"]].map(([column, title]) => {
    const button = html("button", {}, title);
    button.addEventListener("click", () => {
      const heat = linkScale(column);
      const colors = RAMP.map(color => `rgb(${color})`).join();

      for (const each of buttons) each.setAttribute("aria-pressed", each === button);
      paintLinks(canvas, heat);
      legend.replaceChildren(
        html("div", {class: "ramp", style: `background: linear-gradient(90deg, ${colors})`}),
        html("div", {class: "ends"}, [show(heat.good, heat.unit), "darker is slower",
          show(heat.bad, heat.unit)].map(text => html("span", {}, text))),
        key(["cross", cross(12, 7, 4.5), "errors or blame"], ["circle", circle(12, 7, 4.5), "slow"],
          ["alone", triangle(12, 7, 4), "chosen node"], ["hatch", "M2,13l12,-12m-6,12l12,-12", "no figure"]),
        note(`The median is ${show(heat.middle, heat.unit)}.`), worstLinks(heat));
    });
    return button;
  });

  buttons[0].click();
  return [
    note(`${counted(links.length, "link")}${total > links.length ? `, the worst of ${total.toLocaleString("en")},` : ""} ` +
      `between ${counted(nodes.length, "node")}. A dark row is a slow sender, and a dark column a slow receiver.`),
    html("div", {class: "beside"}, linkMap(canvas), html("div", {}, buttons, legend)),
  ];
}
