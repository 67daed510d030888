// Plotly's script is large, and freezes the page for a moment as it starts. So it waits until a chart comes into view,
// or the reader has left mouse and keyboard alone for a while. The server leaves the charts out until then, because
// Dash refreshes nothing while one of them waits for its script.
(() => {
  const QUIET_MS = 3000;
  let busyAt = Date.now();
  for (const type of ["pointermove", "pointerdown", "keydown"]) addEventListener(type, () => (busyAt = Date.now()));

  const timer = setInterval(() => {
    const chart = document.querySelector("[data-chart]");
    if (!chart) busyAt = Date.now();
    else if (chart.getBoundingClientRect().top < innerHeight || Date.now() - busyAt > QUIET_MS) load();
  }, 100);

  function load() {
    clearInterval(timer);
    const src = "plotly.min.js";
    document.head.append(Object.assign(document.createElement("script"), { src, onload: window.sparehost.ask }));
  }
})();
