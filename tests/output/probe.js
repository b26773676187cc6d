// Added to a page under test. It looks, points and clicks as a reader would, and leaves what it saw
// in an attribute of the body.
(() => {
  const all = selector => [...document.querySelectorAll(selector)];
  const text = selector => all(selector).map(element => element.textContent).join("|");
  const troubles = [];
  addEventListener("error", event => troubles.push(event.message));

  // x and y are shares of the element's box.
  function point(element, x, y) {
    if (!element) return null;
    const box = element.getBoundingClientRect();
    const tip = document.getElementById("tip");
    element.dispatchEvent(new PointerEvent("pointermove",
      {bubbles: true, clientX: box.left + x * box.width, clientY: box.top + y * box.height}));
    return tip.hidden ? null : tip.textContent;
  }

  function middleOf(mark) {
    const [box, whole] = [mark, mark?.ownerSVGElement].map(each => each?.getBoundingClientRect());
    return box && [(box.left + box.width / 2 - whole.left) / whole.width,
      (box.top + box.height / 2 - whole.top) / whole.height];
  }

  const pointAt = mark => mark && point(mark.ownerSVGElement, ...middleOf(mark));
  const drawn = selector => all(selector).find(mark => mark.getAttribute("d"));

  // The column of a mark, between the labels of bits 63 and 0.
  function bitOf(mark) {
    if (!mark) return null;
    const label = bit => middleOf(all("#offsets text").find(each => each.textContent === bit))[0];
    return Math.round(63 * (label("0") - middleOf(mark)[0]) / (label("0") - label("63")));
  }

  function darkestCell(canvas) {
    if (!canvas) return null;
    const names = fleet.links.nodes;
    const {data, width} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    const pixel = index => Math.floor((index + 0.5) * width / names.length);
    let darkest = {light: Infinity};
    names.forEach((_, from) => names.forEach((_, to) => {
      const at = 4 * (pixel(from) * width + pixel(to));
      const light = data[at] + data[at + 1] + data[at + 2];
      if (data[at + 3] > 0 && light < darkest.light) darkest = {light, from, to};
    }));
    return `${names[darkest.from]} ${names[darkest.to]}`;
  }

  const seen = {
    title: document.title,
    sections: all("section").map(section => section.id).join(),
    height: document.documentElement.scrollHeight,
    firstRow: text("tr[data-row='0'] > *"),
    cells: all(".wall i").length,
    figures: text("#spread .tiles li"),
    strips: text("#spread .strip text"),
    linkScale: text("#links .ends span"),
    outliers: text("#spread text.outlier"),
    outlierTip: pointAt(drawn("#spread .strip path.outlier")),
    charts: all("#time figcaption").map(caption => caption.firstChild.textContent).join(),
    timeTip: point(all("#time figure svg")[0], 0.6, 0.5),
    darkest: darkestCell(all("canvas")[0]),
    worstLink: text("#links tbody tr:first-child td"),
    crosses: Boolean(drawn(".map .cross")),
    roseBit: bitOf(drawn("#offsets .rose")),
    fellBit: bitOf(drawn("#offsets .fell")),
    offsets: text("#offsets text"),
  };

  all("#links button").at(-1)?.click();
  seen.darkestByLatency = darkestCell(all("canvas")[0]);
  all(".wall i").at(-1)?.click();
  seen.chosenByClick = text("#time .key span:first-child");
  for (const picture of all("svg[role]")) point(picture, 0.5, 0.5);

  if (!("drawn" in document.body.dataset)) troubles.push("the page's script did not finish");
  if (document.documentElement.scrollWidth > innerWidth) troubles.push("wider than the window");
  if (all("script").length !== 3 || all("img, [src], [onerror], a:not([href^='#'])").length > 0)
    troubles.push("text became markup");
  if (performance.getEntriesByType("resource").length > 0) troubles.push("something was fetched");
  if (all("svg *").some(mark => [...mark.attributes].some(each => /NaN|Infinity/.test(each.value))))
    troubles.push("a mark has no place");
  troubles.push(...all(".broken").map(element => element.textContent));
  const result = JSON.stringify({troubles: troubles.join("; ") || "none", ...seen});
  document.body.dataset.probe = Array.from(new TextEncoder().encode(result),
    byte => byte.toString(16).padStart(2, "0")).join("");
})();
