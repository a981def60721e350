// Shows one contrast at a time, and starts the page.

const contrastSelect = document.getElementById("contrast-select");
const overviewRows = [...document.querySelectorAll("#overview tbody tr")];

function selectContrast(index) {
  const isTopGeneSelected = [null, getTable(selection.contrast).spots[0]].includes(selection.spot);
  selection.contrast = index;
  for (const element of document.querySelectorAll("[data-contrast]")) {
    element.hidden = Number(element.dataset.contrast) !== index;
  }
  overviewRows.forEach((row, rowIndex) => row.classList.toggle("selected", rowIndex === index));
  if (contrastSelect) contrastSelect.value = index;
  for (const root of document.querySelectorAll(".spot-table:has(.controls[hidden])")) {
    if (!root.closest("[hidden]")) initialiseTable(root);
  }
  // A gene that the reader chose stays selected, so that it can be followed across contrasts.
  selectSpot(isTopGeneSelected ? getTable(index).spots[0] : selection.spot);
}

overviewRows.forEach((row, index) => {
  wrapInButton(row.cells[0]);
  row.addEventListener("click", () => {
    selectContrast(index);
    document.getElementById("changes").scrollIntoView();
  });
});
if (contrastSelect) {
  contrastSelect.parentElement.hidden = false;
  contrastSelect.addEventListener("change", () => selectContrast(Number(contrastSelect.value)));
}
selectContrast(0);
