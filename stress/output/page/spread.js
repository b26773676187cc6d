// The fleet's spread: for each figure of a group of like nodes, a strip with a dot for each node.

const OPEN_GROUPS = 3;
const LEAST_OPEN = 5;
const MOST_OPEN = 18;

const isOutlier = (row, metric) => list(row.outliers).some(entry => entry.metric === metric.name);

const isOfWholeNode = metric => "" in (metric.devices ?? {});

// The dots keep their place across strips, and spread evenly over the height.
const jitter = index => (index * 0.618034 % 1 - 0.5) * 26;

function labelOutliers(outliers, worstFirst) {
  const labels = [];
  for (const dot of outliers.sort((a, b) => worstFirst * (a.value - b.value))) {
    const name = cut(dot.row.name, 14);
    if (labels.every(other => Math.abs(other.x - dot.x) > 4.2 * (name.length + other.name.length)))
      labels.push({x: dot.x, name});
  }
  return labels.map(({x, name}) => words(x, 12, name, "middle", "outlier"));
}

function strip(metric, rows) {
  const values = rows.map(row => row.rates?.[metric.name]);
  const marks = [metric.median * 0.9, metric.median * 1.1, metric.limit, metric.baseline];
  const all = [...values, ...marks].filter(known);
  const axis = ticks(least(all), most(all), 8, metric.shown_in);
  const xOf = scale(axis[0], axis.at(-1), 270, 1110);
  const dots = rows.map((row, i) => ({row, value: values[i], x: xOf(values[i]), y: 35 + jitter(i)}))
    .filter(dot => known(dot.value));
  const outliers = dots.filter(dot => isOutlier(dot.row, metric));
  const chart = picture(1160, 76, `${metric.name} of ${counted(dots.length, "node")}`);
  const ring = path("ring", "");

  filled(chart, {class: "strip"}, [
    words(0, 31, cut(metric.name, 36), "start", "strong"),
    words(0, 47, `median ${show(metric.median, metric.shown_in)}` +
      (outliers.length ? `, ${outliers.length} slow` : "")),
    Object.keys(metric.devices ?? {}).length > 1 && words(0, 62, "each node's slowest device"),
    path("grid", axis.map(value => `M${xOf(value)},16v40`).join("")),
    axis.map(value => words(xOf(value), 69, show(value, metric.shown_in), "middle")),
    path("dots", dots.map(dot => `M${dot.x},${dot.y}h0`).join("")),
    ["median", "limit", "baseline"].map(
      kind => known(metric[kind]) && path(kind, `M${xOf(metric[kind])},16v40`)),
    path("outlier", outliers.map(dot => triangle(dot.x, dot.y, 5.5)).join("")),
    labelOutliers(outliers, metric.shown_in === "us" ? -1 : 1),
    ring,
  ]);
  chosen.watch(row => {
    const dot = dots.find(each => each.row === row);
    ring.setAttribute("d", dot ? circle(dot.x, dot.y, 8) : "");
  });

  const near = (x, y) => {
    const distances = dots.map(dot => Math.hypot(dot.x - x, dot.y - y));
    const shortest = least(distances);
    return shortest < 14 ? dots[distances.indexOf(shortest)] : null;
  };
  onHover(chart, (x, y) => {
    const dot = near(x, y);
    return dot && `${dot.row.name}\n${metric.name}: ${show(dot.value, metric.shown_in)}`;
  });
  chart.addEventListener("click", event => chosen.set(near(...pointerIn(chart, event))?.row));
  return chart;
}

// A node with no like has no spread, only its figures.
const figures = (metrics, row) => html("ul", {class: "tiles"}, metrics.map(metric =>
  html("li", {}, html("b", {}, show(row.rates?.[metric.name], metric.shown_in)), metric.name,
    known(metric.baseline) && html("small", {}, `baseline ${show(metric.baseline, metric.shown_in)}`),
    isOutlier(row, metric) && html("small", {class: "slow"}, html("span", {class: "sign"}, "Slow")))));

function groupSpread({group, rows}) {
  const troubled = metric => rows.some(row => isOutlier(row, metric));
  const all = list(group.metrics).filter(metric => known(metric.median));
  const first = new Set([...all.filter(troubled), ...all.filter(isOfWholeNode)]);
  const metrics = [...new Set([...first, ...all])];
  const open = rows.length === 1 ? MOST_OPEN : Math.min(Math.max(LEAST_OPEN, first.size), MOST_OPEN);
  const draw = some => rows.length === 1 ? figures(some, rows[0]) :
    html("div", {class: "wide"}, some.map(metric => strip(metric, rows)));
  const rest = metrics.slice(open);

  return [
    html("h3", {}, `${rows.length === 1 ? rows[0].name : counted(rows.length, "node")}: ` +
      (group.hardware ?? "unknown hardware"), html("small", {}, group.options)),
    draw(metrics.slice(0, open)),
    rest.length > 0 && folded(counted(rest.length, "more figure"), () => [draw(rest)]),
  ];
}

function spreadSection() {
  const groups = fleet.groups.map(group => ({group, rows: []}));
  for (const row of fleet.rows) {
    for (const index of new Set([row.group, row.measured_group])) groups[index]?.rows.push(row);
  }

  const shown = groups.filter(({group, rows}) => rows.length > 0 && list(group.metrics).length > 0)
    .sort((a, b) => b.rows.length - a.rows.length);
  const rest = shown.slice(OPEN_GROUPS);
  const has = kind => shown.some(({group}) => group.metrics.some(metric => known(metric[kind])));

  if (shown.length === 0) return null;
  return [
    shown[0].rows.length > 1 && [
      note("Each dot is a node that ran without error, or its slowest device, among like hardware run with like options."),
      key(["dots", "M12,7h0", "node"], ["outlier", triangle(12, 7, 5), "slow outlier"],
        ["ring", circle(12, 7, 5), "chosen node"], ["median", "M12,0v14", "median"],
        has("limit") && ["limit", "M12,0v14", "limit"],
        has("baseline") && ["baseline", "M12,0v14", "baseline's median"]),
    ],
    ...shown.slice(0, OPEN_GROUPS).map(groupSpread),
    rest.length > 0 && folded(counted(rest.length, "smaller group"), () => rest.map(groupSpread)),
  ];
}
