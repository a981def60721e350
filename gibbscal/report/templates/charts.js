// Finds the chart marker nearest to the pointer, and shows a tooltip for it.

const HOVER_RADIUS_PIXELS = 14;
const tooltip = document.getElementById("tooltip");
const arrayRows = [...document.querySelectorAll("#array-table tbody tr")];
const markerCache = new WeakMap();
// By key type: a function from a marker and its plot area to the tooltip's lines.
const markerDescribers = {
  arrays({ key }, area) {
    const row = arrayRows[key];
    const lines = [row.querySelector("bdi").textContent, row.dataset.description];
    return area.arrayValues ? [...lines, area.arrayValues[key].toFixed(2)] : lines;
  },
};

function createSvgElement(name, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.textContent = text;
  return element;
}

// A marker path is a sequence of "m dx dy h0", with the markers' keys in a data attribute.
function decodeMarkers(path) {
  const type = "spots" in path.dataset ? "spots" : "arrays";
  const steps = path.getAttribute("d").match(/-?\d+/g).map(Number);
  let [x, y] = [0, 0];
  return path.dataset[type].split(" ").map((key, index) => {
    x += steps[3 * index];
    y += steps[3 * index + 1];
    return { type, key: Number(key), x, y };
  });
}

function getMarkers(area) {
  if (!markerCache.has(area)) {
    const paths = area.querySelectorAll("[data-spots], [data-arrays]");
    markerCache.set(area, [...paths].flatMap(decodeMarkers));
  }
  return markerCache.get(area);
}

function findMarker(event) {
  const chart = event.target.closest?.("figure > div > svg");
  if (!chart) return {};
  const area = chart.querySelector(".plot-area");
  const matrix = chart.getScreenCTM();
  const pointer = new DOMPoint(event.clientX, event.clientY).matrixTransform(matrix.inverse());
  let [marker, minDistance] = [null, HOVER_RADIUS_PIXELS / matrix.a];
  for (const candidate of getMarkers(area)) {
    const distance = Math.hypot(candidate.x - pointer.x, candidate.y - pointer.y);
    if (distance <= minDistance) [marker, minDistance] = [candidate, distance];
  }
  return { chart, area, marker };
}

function drawRing(area, marker, className) {
  area.append(createSvgElement("circle", { class: className, cx: marker.x, cy: marker.y, r: 13 }));
}

function updateTooltip(event) {
  const { chart, area, marker } = findMarker(event);
  document.querySelector(".hover-ring")?.remove();
  tooltip.hidden = !marker;
  if (chart) chart.style.cursor = marker?.type === "spots" ? "pointer" : "";
  if (!marker) return;
  drawRing(area, marker, "hover-ring");
  tooltip.textContent = markerDescribers[marker.type](marker, area).join("\n");
  const maxLeft = document.documentElement.clientWidth - tooltip.offsetWidth - 4;
  tooltip.style.left = `${Math.min(event.clientX + 14, maxLeft)}px`;
  tooltip.style.top = `${Math.max(event.clientY - tooltip.offsetHeight - 10, 4)}px`;
}

document.addEventListener("mousemove", updateTooltip);
document.addEventListener("wheel", () => (tooltip.hidden = true), { passive: true });
