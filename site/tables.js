// Long tables, and those of countries, sort by a click on a heading.
const SORTABLE_FROM_ROWS = 10;

function sortKey(cell) {
  const text = cell.textContent.trim();
  const stated = cell.querySelector("[data-sort]")?.dataset.sort;
  const number = parseFloat(stated ?? text.replaceAll(",", "").replace("\u2212", "-"));
  return Number.isNaN(number) ? text : number;
}

function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const ascending = heading.getAttribute("aria-sort") !== "ascending";
  for (const other of heading.parentNode.children) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");
  const rows = [...body.rows].sort((one, other) => {
    const [a, b] = [one, other].map((row) => sortKey(row.cells[heading.cellIndex]));
    if (typeof a !== typeof b) return typeof a === "number" ? -1 : 1;
    return (typeof a === "number" ? a - b : a.localeCompare(b)) * (ascending ? 1 : -1);
  });
  body.append(...rows);
}

for (const table of document.querySelectorAll("main .rows table")) {
  const ofCountries = table.tHead.rows[0].cells[0].textContent === "Country";
  if (table.tBodies[0].rows.length < (ofCountries ? 2 : SORTABLE_FROM_ROWS)) continue;
  table.classList.add("sortable");
  for (const heading of table.tHead.rows[0].cells) {
    const button = document.createElement("button");
    button.className = "sort";
    button.append(...heading.childNodes);
    button.addEventListener("click", () => sortBy(heading));
    heading.append(button);
  }
}
