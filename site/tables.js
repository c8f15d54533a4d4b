// Long tables sort by a click on a heading. Wide ones scroll, by keyboard too.
const SORTABLE_FROM_ROWS = 10;
const SCROLLING_FROM_ROWS = 30;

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

// Phones hide scroll bars, so nothing else shows that a table goes on.
function hintAtHiddenColumns(table) {
  const hint = document.createElement("p");
  hint.className = "more-columns";
  hint.textContent = "Scroll for more columns \u2192";
  table.before(hint);
  new ResizeObserver(() => (hint.hidden = table.scrollWidth <= table.clientWidth + 1)).observe(table);
}

for (const table of document.querySelectorAll("main table")) {
  table.tabIndex = 0;
  hintAtHiddenColumns(table);
  const rows = table.tBodies[0].rows.length;
  table.classList.toggle("long", rows >= SCROLLING_FROM_ROWS);
  if (rows < SORTABLE_FROM_ROWS) continue;
  for (const heading of table.tHead.rows[0].cells) {
    const button = document.createElement("button");
    button.className = "sort";
    button.append(...heading.childNodes);
    button.addEventListener("click", () => sortBy(heading));
    heading.append(button);
  }
}
