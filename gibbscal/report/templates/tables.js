// Sorts, filters and pages the spot tables. Only one page of rows is ever in the document.

const collator = new Intl.Collator(undefined, { numeric: true });
const CALLS = ["up", "down", "changed"];

function getCellClass(kind, text) {
  if (kind === "call" && CALLS.includes(text)) return `call ${text}`;
  return kind === "estimate" && text.includes("*") ? "estimate called" : kind;
}

// Empty cells go last in both directions, and ties keep the order of `rows`.
function sortRows(rows, { kind, cells }, sign) {
  const numbers = kind === "number" || kind === "estimate" ? cells.map(parseFloat) : null;
  const compare = numbers
    ? (a, b) => sign * (numbers[a] - numbers[b])
    : (a, b) => sign * collator.compare(cells[a], cells[b]);
  const filledRows = rows.filter((row) => cells[row] !== "");
  return filledRows.sort(compare).concat(rows.filter((row) => cells[row] === ""));
}

// Selects the row's gene and shows its chart beneath the row, or closes that chart.
function toggleRowDetail(rowElement, spot) {
  const body = rowElement.parentElement;
  const wasOpen = rowElement.classList.contains("selected");
  body.querySelector(".detail")?.remove();
  body.querySelector(".selected")?.classList.remove("selected");
  if (wasOpen) return;
  selectSpot(spot);
  rowElement.classList.add("selected");
  const detailRow = body.insertRow(rowElement.sectionRowIndex + 1);
  const [cell, figure] = [detailRow.insertCell(), genePanel.cloneNode(true)];
  detailRow.className = "detail";
  cell.colSpan = rowElement.cells.length;
  cell.append(figure);
  fillGeneFigure(figure, spot);
  detailRow.scrollIntoView({ block: "nearest" });
}

function initialiseTable(root) {
  const { spots, columns: valueColumns } = getTable(Number(root.dataset.table));
  const labelColumns = pageData.labels.map((labels) => ({
    kind: "text",
    cells: spots.map((spot) => labels[indexBySpot.get(spot)]),
  }));
  const columns = [...labelColumns, ...valueColumns];
  const [searchInput, callSelect, previousButton, nextButton, statusOutput, body] = [
    "input", "select", ".previous", ".next", "output", "tbody",
  ].map((selector) => root.querySelector(selector));
  const headers = [...root.querySelectorAll("thead th")];
  const allRows = spots.map((_, row) => row);
  let [sortedRows, matchingRows, offset, searchTexts] = [allRows, allRows, 0, null];

  function showPage(newOffset) {
    offset = newOffset;
    const rows = matchingRows.slice(offset, offset + pageData.rowsPerPage);
    body.replaceChildren();
    for (const row of rows) {
      const rowElement = body.insertRow();
      for (const { kind, cells } of columns) {
        const cell = rowElement.insertCell();
        cell.textContent = cells[row];
        cell.className = getCellClass(kind, cells[row]);
      }
      rowElement.tabIndex = 0;
      rowElement.addEventListener("click", () => toggleRowDetail(rowElement, spots[row]));
      rowElement.addEventListener("keydown", ({ key }) => key === "Enter" && rowElement.click());
    }
    const [first, last, total] = [offset + 1, offset + rows.length, matchingRows.length].map(
      (count) => count.toLocaleString("en"),
    );
    statusOutput.textContent = rows.length ? `${first} to ${last} of ${total}` : "Nothing matches";
    previousButton.disabled = offset === 0;
    nextButton.disabled = offset + rows.length >= matchingRows.length;
  }

  function applyFilters() {
    const words = searchInput.value.toLowerCase().split(/\s+/).filter(Boolean);
    const calls = callSelect?.value ? callSelect.value.split(" ") : null;
    if (words.length) {
      searchTexts ??= allRows.map((row) =>
        labelColumns.map(({ cells }) => cells[row]).join(" ").toLowerCase(),
      );
    }
    matchingRows = sortedRows.filter(
      (row) =>
        (!calls || calls.includes(valueColumns[0].cells[row])) &&
        words.every((word) => searchTexts[row].includes(word)),
    );
    showPage(0);
  }

  headers.forEach((header, index) => {
    wrapInButton(header);
    header.addEventListener("click", () => {
      const order = { null: "ascending", ascending: "descending" }[header.getAttribute("aria-sort")];
      headers.forEach((other) => other.removeAttribute("aria-sort"));
      if (order) header.setAttribute("aria-sort", order);
      sortedRows = order ? sortRows(allRows, columns[index], order === "ascending" ? 1 : -1) : allRows;
      applyFilters();
    });
  });
  searchInput.addEventListener("input", applyFilters);
  callSelect?.addEventListener("change", applyFilters);
  previousButton.addEventListener("click", () => showPage(offset - pageData.rowsPerPage));
  nextButton.addEventListener("click", () => showPage(offset + pageData.rowsPerPage));
  root.querySelector(".controls").hidden = false;
  showPage(0);
}

function wrapInButton(element) {
  const button = document.createElement("button");
  button.type = "button";
  button.append(...element.childNodes);
  element.append(button);
}
