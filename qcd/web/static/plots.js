// Draws the figure that the server put in each plot's element. Reports carry this file too.
"use strict";

function drawPlots(within) {
  const onPaper = document.body.classList.contains("report");
  const settings = { displayModeBar: false, showTips: false, staticPlot: onPaper, responsive: !onPaper };
  return [...within.querySelectorAll("[data-figure]")].map((plot) => {
    const { data, layout } = JSON.parse(plot.dataset.figure);
    layout.font.size = parseFloat(getComputedStyle(plot).fontSize);
    // plotly would take a swipe for a click or a zoom. Left to the browser it scrolls, and a tap is still a click.
    plot.addEventListener("touchstart", (event) => event.stopPropagation(), { capture: true, passive: true });
    return Plotly.newPlot(plot, data, layout, settings);
  });
}

const drawnPlots = drawPlots(document);
