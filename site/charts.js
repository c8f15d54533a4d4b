// Figures arrive drawn. plotly.js is large, so it is fetched only when a reader asks to explore
// one, or for a figure that could not be drawn without it.
{
  const address = new URL("plotly.min.js", document.currentScript.src);
  let fetched;

  const fetchPlotly = () =>
    (fetched ??= new Promise((onload, fail) => {
      const onerror = () => fail((fetched = undefined));
      document.head.append(Object.assign(document.createElement("script"), { src: address, onload, onerror }));
    }));

  const drawLive = async (chart) => {
    await fetchPlotly();
    const { data, layout, config } = JSON.parse(chart.querySelector("script").textContent);
    const described = chart.querySelector(".still")?.ariaLabel ?? chart.firstChild.textContent;
    const live = Object.assign(document.createElement("div"), { className: "live", role: "img", ariaLabel: described });
    chart.append(live);
    chart.classList.add("exploring");
    await Plotly.newPlot(live, data, layout, config);
  };

  const toggle = async (chart, button) => {
    if (chart.querySelector(".live")) chart.classList.toggle("exploring");
    else {
      Object.assign(button, { disabled: true, textContent: "Loading\u2026" });
      await drawLive(chart).catch(() => (button.textContent = "Could not load. Try again"));
      button.disabled = false;
      if (!chart.querySelector(".live")) return;
    }
    button.textContent = chart.classList.contains("exploring") ? "Back to the plain figure" : "Explore the values";
  };

  for (const chart of document.querySelectorAll(".chart")) {
    if (chart.querySelector(".chart-alt")) drawLive(chart);
    // A figure with several views names its countries and values already.
    else if (!chart.querySelector(".views")) {
      const button = Object.assign(document.createElement("button"), { className: "explore", textContent: "Explore the values" });
      button.addEventListener("click", () => toggle(chart, button));
      chart.after(button);
    }
  }
}
