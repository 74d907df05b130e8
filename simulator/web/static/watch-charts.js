// The charts of load, reply time and failures, and the endings.
"use strict";

// The report's `draw` asks this.
window.isPrinting = () => false;
let chartedPoints = [];
let chartedUntil;

function drawCharts(points = chartedPoints, force = false) {
  chartedPoints = points;
  if (points.length < 2 || (chartedUntil === points.at(-1)[0] && !force)) return;
  chartedUntil = points.at(-1)[0];
  const column = (place) => points.map((point) => point[place]);
  const [seconds, live, requests, errors, median, p95] = [0, 1, 2, 3, 4, 5].map(column);
  const inSeconds = (values) => values.map((ms) => (ms == null ? null : ms / 1000));
  const failed = errors.map((count, place) => (requests[place] ? (100 * count) / requests[place] : null));
  const inMinutes = chartedUntil > 300;
  const x = inMinutes ? seconds.map((second) => second / 60) : seconds;
  const [blue, orange, red] = ["series-0", "series-1", "bad"].map(themed);
  // A second with no reply is no gap in the run.
  const joined = (...settings) => ({ ...line(x, ...settings), connectNulls: true });
  const panels = [
    { title: tr("Talking now"), series: [joined(live, tr("Talking now"), blue, inDigits(0))], y: { minInterval: 1 } },
    {
      title: tr("Reply time (seconds)"),
      note: tr("line: median, dots: p95"),
      series: [joined(inSeconds(median), tr("Median"), orange, inDigits(2)), joined(inSeconds(p95), "p95", orange, inDigits(2), true)],
    },
    {
      title: tr("Failed requests (%)"),
      series: [joined(failed, tr("Failed requests"), red, inDigits(1, "%"))],
      y: { max: failed.some(Boolean) ? null : 10 },
    },
  ];
  const name = inMinutes ? tr("Minutes from the start") : tr("Seconds from the start");
  draw($("charts"), { panels, panelHeight: 100, x: { name, max: "dataMax", axisLabel: { showMaxLabel: false } } });
}

function drawEndings(endings) {
  const counts = Object.entries(endings).sort(([, a], [, b]) => b - a);
  const total = counts.reduce((sum, [, count]) => sum + count, 0);
  if (!total) return;
  $("endings").replaceChildren(...counts.map(([cause, count]) => {
    const [label, tone] = WATCH.endings[cause];
    return el("li", { class: tone }, el("span", {}, label), el("b", {}, App.count(count)), el("i", { style: `width: ${(100 * count) / total}%` }));
  }));
}

matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => drawCharts(chartedPoints, true));
