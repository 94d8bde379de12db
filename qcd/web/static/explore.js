// From a trend to a sheet, and from a sheet to a patch.
"use strict";

let wantedPatch;

async function showPatch(position) {
  wantedPatch = position;
  const address = `?patch=${position}#patch`;
  const answer = await fetch(`${location.origin}${location.pathname}/patches/${position}`).catch(() => null);
  // Loading the page itself says what went wrong.
  if (!answer?.ok) return location.assign(address);
  const html = await answer.text();
  if (position !== wantedPatch) return;
  const panel = document.getElementById("patch");
  panel.querySelectorAll(".plot").forEach(Plotly.purge);
  panel.innerHTML = html;
  drawPlots(panel);
  panel.scrollIntoView({ block: "nearest" });
  history.replaceState(null, "", address);
  for (const link of document.querySelectorAll("[data-patch]")) {
    link.ariaCurrent = link.dataset.patch === position ? "true" : null;
  }
}

// The server thins each period anew, so a closer look brings back the sheets that were left out.
function showPeriod(change) {
  if (!change["xaxis.range[0]"]) return;
  const chosen = new URLSearchParams(new FormData(document.getElementById("choice")));
  chosen.set("since", change["xaxis.range[0]"]);
  chosen.set("until", change["xaxis.range[1]"]);
  location.search = chosen;
}

for (const drawn of drawnPlots) {
  drawn.then((plot) => {
    const goal = plot.dataset.goesTo;
    if (!goal) return;
    plot.on("plotly_relayout", showPeriod);
    plot.on("plotly_click", ({ points: [{ customdata: number }] }) => {
      if (number === undefined) return;
      goal === "patch" ? showPatch(String(number)) : location.assign(goal + number);
    });
  });
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("[data-patch]");
  if (!link || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  showPatch(link.dataset.patch);
});

// A list of patches is one stop for Tab, and the arrow keys move within it.
for (const list of document.querySelectorAll(".swatches, .ranking")) {
  const links = [...list.querySelectorAll("[data-patch]")];
  links.slice(1).forEach((link) => (link.tabIndex = -1));
  list.addEventListener("keydown", (event) => {
    const top = links[0].getBoundingClientRect().top;
    const row = links.filter((link) => link.getBoundingClientRect().top === top).length;
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -row, ArrowDown: row }[event.key];
    const next = links[links.indexOf(event.target) + step];
    if (!next) return;
    event.preventDefault();
    [event.target.tabIndex, next.tabIndex] = [-1, 0];
    next.focus();
  });
}
