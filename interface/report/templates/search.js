const box = document.getElementById("search");
const rows = [...document.querySelectorAll("#tested tbody tr")].map((row) => [row, row.textContent.toLowerCase()]);
function filter() {
  const words = box.value.toLowerCase().split(/\s+/);
  for (const [row, text] of rows) row.hidden = !words.every((word) => text.includes(word));
  document.getElementById("found").textContent = `${rows.filter(([row]) => !row.hidden).length} of ${rows.length}`;
}
if (box) {
  box.hidden = false;
  box.addEventListener("input", filter);
  filter();
}
