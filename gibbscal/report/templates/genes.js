// Decodes the page's data, and shows the selected gene's value on every array.

const MAX_PRINTED_VALUES = 10;
const pageData = JSON.parse(document.getElementById("page-data").textContent);
const indexBySpot = new Map(pageData.spots.map((spot, index) => [spot, index]));
const encodedValues = atob(pageData.values);
const genePanel = document.querySelector("#gene-panel figure");
const geneChartTemplate = genePanel.querySelector("svg").cloneNode(true);
const tableCache = new Map();
const selection = { spot: null, contrast: 0 };

// Returns a table's spots, their row indices and its value columns, decoded on first use.
function getTable(index) {
  if (!tableCache.has(index)) {
    const { spots, columns } = pageData.tables[index];
    tableCache.set(index, {
      spots,
      rowBySpot: new Map(spots.map((spot, row) => [spot, row])),
      columns: columns.map(([kind, cells]) => ({ kind, cells: cells.split?.("|") ?? cells })),
    });
  }
  return tableCache.get(index);
}

// Returns the gene's name, and a line on its result in the selected contrast.
function describeSpot(spot) {
  const index = indexBySpot.get(spot);
  if (index === undefined) return [`Row ${spot + 1} of genes.tsv`, "Not held in this page"];
  const [id, name] = [0, pageData.nameColumns[index]].map((n) => pageData.labels[n][index]);
  const { rowBySpot, columns } = getTable(selection.contrast); // gene tables come first
  const [call, log2Ratio] = columns.map(({ cells }) => cells[rowBySpot.get(spot)]);
  const foldChange = Number((2 ** Math.abs(log2Ratio)).toPrecision(2));
  const size = `${foldChange}-fold (log2 ${log2Ratio})`;
  const result = !log2Ratio ? `Not analysed: ${call}` : call ? `Called ${call}, ${size}` : "Not called";
  return [name === id ? name : `${name} (${id})`, result];
}

// Returns the gene's value on each array, NaN if missing, or null if the page does not hold them.
function decodeValues(spot) {
  const start = 2 * arrayRows.length * indexBySpot.get(spot);
  if (!(start < encodedValues.length)) return null;
  return arrayRows.map((_, array) => {
    const [low, high] = [0, 1].map((byte) => encodedValues.charCodeAt(start + 2 * array + byte));
    const integer = ((high << 24) >> 16) | low;
    return integer === pageData.missingValue ? NaN : integer / pageData.valueScale;
  });
}

// Returns a copy of the top gene's chart, with its markers and y axis moved to `values`.
function createGeneChart(values) {
  const chart = geneChartTemplate.cloneNode(true);
  const [area, ticks] = [".plot-area", ".y-ticks"].map((name) => chart.querySelector(name));
  const { x: left, y: top, width, height } = area.viewBox.baseVal;
  const zeroLine = area.querySelector(".reference");
  const finite = [...values.filter(Number.isFinite), ...(zeroLine ? [0] : [])];
  const [low, high] = finite.length ? [Math.min(...finite), Math.max(...finite)] : [0, 0];
  const span = 1.25 * Math.max(high - low, 1); // a minimum range keeps noise from looking large
  const project = (value) => Math.round(top + height * (0.5 - (value - (low + high) / 2) / span));
  zeroLine?.setAttribute("d", `M${left} ${project(0)}h${width}`);

  const step = [0.2, 0.5, 1, 2, 5, 10, 100].find((candidate) => span / candidate <= 7);
  ticks.replaceChildren();
  for (let n = Math.ceil((low + high - span) / 2 / step); project(n * step) >= top; n++) {
    const y = project(n * step);
    const attributes = { x: left - 12, y, dy: ".35em", "text-anchor": "end" };
    ticks.append(createSvgElement("text", attributes, Number((n * step).toFixed(1))));
    ticks.append(createSvgElement("path", { d: `M${left} ${y}h-7`, class: "tick" }));
  }

  const labels = new Map();
  for (const path of area.querySelectorAll("[data-arrays]")) {
    const markers = decodeMarkers(path).filter(({ key }) => Number.isFinite(values[key]));
    let [previousX, previousY] = [0, 0];
    const steps = markers.map(({ key, x }) => {
      const y = project(values[key]);
      const command = `m${x - previousX} ${y - previousY}h0`;
      [previousX, previousY] = [x, y];
      labels.set(key, { x, y: y - 18, class: "value", "text-anchor": "middle" });
      return command;
    });
    path.setAttribute("d", steps.join(""));
    path.dataset.arrays = markers.map(({ key }) => key).join(" ");
    if (!markers.length) path.remove();
  }
  if (values.length <= MAX_PRINTED_VALUES) {
    for (const [key, attributes] of labels) {
      chart.append(createSvgElement("text", attributes, values[key].toFixed(2)));
    }
  }
  area.arrayValues = values;
  return chart;
}

function fillGeneFigure(figure, spot) {
  const [name, result] = describeSpot(spot);
  const values = decodeValues(spot);
  const missingCount = values?.filter(Number.isNaN).length;
  const [caption, image] = figure.children;
  const title = document.createElement("b");
  title.textContent = name;
  caption.replaceChildren(title, `${result}.`);
  if (missingCount) {
    caption.append(` Missing on ${missingCount} of ${values.length} ${pageData.arrayNoun}s.`);
  }
  if (!values) caption.append(" To limit the page's size, its values are not included.");
  image.setAttribute("aria-label", `${name} on every ${pageData.arrayNoun}`);
  image.replaceChildren(...(values ? [createGeneChart(values)] : []));
}

function selectSpot(spot) {
  selection.spot = spot;
  fillGeneFigure(genePanel, spot);
  document.querySelectorAll(".selection-ring").forEach((ring) => ring.remove());
  for (const area of document.querySelectorAll(`[data-contrast="${selection.contrast}"] .plot-area`)) {
    const marker = getMarkers(area).find(({ type, key }) => type === "spots" && key === spot);
    if (marker) drawRing(area, marker, "selection-ring");
  }
}

markerDescribers.spots = ({ key }) => describeSpot(key);
document.addEventListener("click", (event) => {
  const { marker } = findMarker(event);
  if (marker?.type !== "spots") return;
  selectSpot(marker.key);
  genePanel.scrollIntoView({ block: "nearest" });
});
