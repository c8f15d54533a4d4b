// Draws each figure from the JSON inside it. Until then, or without scripts, its description shows.
for (const chart of document.querySelectorAll(".chart")) {
  const figure = JSON.parse(chart.querySelector("script").textContent);
  chart.replaceChildren();
  chart.classList.add("drawn");
  Plotly.newPlot(chart, figure.data, figure.layout, figure.config);
}
