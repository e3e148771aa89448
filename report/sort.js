for (const heading of document.querySelectorAll(".sortable th")) {
  const sort = () => {
    const body = heading.closest("table").tBodies[0];
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    for (const other of heading.parentNode.cells) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    const rows = [...body.rows].map((row) => {
      const cell = row.cells[heading.cellIndex];
      return { row, text: cell.textContent, value: "value" in cell.dataset ? Number(cell.dataset.value) : null };
    });
    rows.sort((a, b) => a.value === null
      ? sign * a.text.localeCompare(b.text)
      : isNaN(a.value) - isNaN(b.value) || sign * (a.value - b.value) || 0);
    body.append(...rows.map((each) => each.row));
  };
  heading.tabIndex = 0;
  heading.addEventListener("click", sort);
  heading.addEventListener("keydown", (event) => event.key === "Enter" && sort());
}
