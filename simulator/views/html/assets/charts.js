// One function for each chart: from its data to plotly's traces and layout.

const MS = "%{y:,.1~f} ms";
const PLAIN = "%{y:,.2~f}";
const SHARE = "%{y:.2~%}";
const TIMING_NOTE = tr("ms; median solid, p95 dotted");
const RANK_NAMES = { p50: tr("median"), p95: "p95" };
const anyValue = (panel) => panel.traces.some((trace) => trace.y.some((value) => value != null));

function shareAxis(traces) {
  const highest = Math.max(...traces.flatMap((trace) => trace.y));
  return { tickformat: ".2~%", ...(highest > 0 ? {} : { range: [-0.0004, 0.0104], tickvals: [0, 0.01] }) };
}

// A panel for each fault of replies that occurs. `tracesOf` gets its key and its name.
function faultPanels(tracesOf) {
  return Object.entries(data.fault_names)
    .map(([key, title]) => ({ title, note: tr("of the replies"), traces: tracesOf(key, title), axis: { tickformat: ".2~%" } }))
    .filter((panel) => panel.traces.some((trace) => trace.y.some((share) => share > 0)));
}

function timelineChart(timeline) {
  const width = timeline.slice_seconds;
  const length = width * timeline.seconds.length;
  const [title, seconds] =
    length > 18000 ? [tr("Hours into the run"), 3600] : length > 600 ? [tr("Minutes into the run"), 60] : [tr("Seconds into the run"), 1];
  const x = timeline.seconds.map((at) => at / seconds);
  const lines = (key, name, format, dotted, colour) =>
    timeline.targets.map((target, index) =>
      line(x, target[key], seriesName(index, name), colour ?? colourOf(index), format, dotted));
  const timing = (name, key) => ({
    title: name, note: TIMING_NOTE,
    traces: [...lines(`${key}_p50`, `${name} ${RANK_NAMES.p50}`, MS), ...lines(`${key}_p95`, `${name} p95`, MS, true)],
  });
  const failures = lines("error_rate", tr("Failed requests"), SHARE, false, several ? null : themed("bad"));
  const panels = [
    {
      title: tr("People at once"), note: tr("dotted: waiting for a reply"),
      traces: [...lines("live", tr("People at once"), PLAIN), ...lines("in_flight", tr("Requests in progress"), PLAIN, true)],
    },
    { title: tr("Requests a second"), traces: lines("requests_per_second", tr("Requests a second"), PLAIN) },
    timing(tr("First token"), "ttft_ms"),
    timing(tr("Whole reply"), "latency_ms"),
    ...faultPanels((key, title) => lines(key, title, SHARE, false, several ? null : themed("bad"))),
    { title: tr("Failed requests"), traces: failures, axis: shareAxis(failures) },
  ];
  const chart = stacked(panels.filter(anyValue), {
    title, range: [0, length / seconds], hoverformat: ",.2~f",
    // On a touch screen a drag must scroll the page, not zoom the chart.
    fixedrange: !matchMedia("(pointer: fine)").matches,
  }, 118);
  const shade = ([first, last]) => ({
    type: "rect", layer: "below", fillcolor: themed("wash"), line: { width: 0 }, yref: "paper", y0: 0, y1: 1,
    x0: (first * width) / seconds, x1: ((last + 1) * width) / seconds,
  });
  chart.layout.shapes = [
    ...stretches(timeline.unmeasured).map(shade),
    ...timeline.restarts.map((at) => upright(at / seconds, themed("muted"))),
  ];
  return chart;
}

// The first and last index of each unbroken stretch of true flags.
function stretches(flags) {
  const found = [];
  flags.forEach((flag, index) => {
    if (flag && flags[index - 1]) found.at(-1)[1] = index;
    else if (flag) found.push([index, index]);
  });
  return found;
}

function histogramChart({ edges, counts, logarithmic }) {
  const traces = counts.flatMap((bins, index) => {
    const total = bins.reduce((sum, count) => sum + count);
    if (!total) return [];
    const shares = bins.map((count) => count / total);
    const colour = colourOf(index);
    const outline = {
      type: "scatter", mode: "lines", x: [edges[0], ...edges], y: [0, ...shares, 0], hoverinfo: "skip",
      line: { color: colour, width: 1.5, shape: "hv" }, fill: "tozeroy", fillcolor: `${colour}33`,
    };
    const readings = {
      type: "scatter", mode: "markers", marker: { color: colour, opacity: 0 }, name: seriesName(index),
      x: bins.map((_, bin) => (edges[bin] + edges[bin + 1]) / 2), y: shares,
      customdata: bins.map((count, bin) =>
        trPlural("{n} reply, from {low} to {high}", "{n} replies, from {low} to {high}", count,
          { low: milliseconds(edges[bin]), high: milliseconds(edges[bin + 1]) })),
      hovertemplate: `${SHARE} (%{customdata})${several ? "" : "<extra></extra>"}`,
    };
    return [outline, readings];
  });
  const multiples = edges.at(-1) / edges[0] > 1000 ? [1] : [1, 3];
  const tickvals = [1, 10, 100, 1e3, 1e4, 1e5, 1e6].flatMap((power) => multiples.map((multiple) => multiple * power));
  const scale = logarithmic
    ? { type: "log", title: tr("Milliseconds, log scale"), tickvals, ticktext: tickvals.map(whole) }
    : { title: tr("Milliseconds") };
  return {
    traces,
    layout: { xaxis: acrossAxis({ ...scale, hoverformat: ",.0f" }), yaxis: valueAxis({ tickformat: ".1~%" }) },
  };
}

function byTurnChart(targets) {
  const traces = targets.flatMap((rows, index) =>
    ["p50", "p95"].map((rank) => ({
      ...line(rows.map((row) => row.turn), rows.map((row) => row[rank]), seriesName(index, RANK_NAMES[rank]),
        colourOf(index), `${MS} (%{customdata})`, rank === "p95"),
      customdata: rows.map((row) => trPlural("{n} reply", "{n} replies", row.n)),
    })));
  const turns = targets.flat().map((row) => row.turn);
  return {
    traces,
    layout: { xaxis: acrossAxis({ title: tr("Turn"), ...wholeTicks(turns) }), yaxis: valueAxis({ ticksuffix: " ms" }) },
  };
}

function turnCountsChart({ turns, step, counts }) {
  const traces = counts.map((y, index) => ({
    type: "bar", x: turns, y, name: seriesName(index, tr("Conversations")), marker: { color: colourOf(index) },
    hovertemplate: "%{y:,}",
  }));
  const title = step > 1 ? tr("Replies; a bar spans {step}, starting at its place", { step }) : tr("Replies");
  const range = [turns[0] - step, turns.at(-1) + step].map((end, side) => end + (side ? -0.1 : 0.1));
  const tallest = Math.max(...counts.flat());
  return {
    traces,
    layout: {
      bargap: 0.3, xaxis: acrossAxis({ title, range, ...wholeTicks(turns) }),
      yaxis: valueAxis(tallest < 5 ? { dtick: 1 } : {}),
    },
  };
}

function capacityChart({ capacity, steps, limits }) {
  const x = steps.map((step) => step.concurrency);
  const outcome = (passed, missed, unjudged) =>
    steps.map((step) => (step.passed === null ? unjudged : step.passed ? passed : missed));
  const marker = {
    size: 9, symbol: outcome("circle", "x", "diamond"),
    color: outcome(themed("good"), themed("bad"), themed("warn")),
  };
  const curve = (y, name, format, dotted) => ({ ...line(x, y, name, colourOf(0), format, dotted), marker });
  const of = (read) => steps.map((step) => read(step) ?? null);
  const limitsOf = (figure) => limits.filter(({ metric, values }) => !values && metric.split(".")[0] === figure);
  const single = (title, key, format) => ({ title, traces: [curve(of((step) => step[key]), title, format)], limits: limitsOf(key) });
  const timing = (title, key) => ({
    title, note: TIMING_NOTE, limits: limitsOf(key),
    traces: [
      line(x, of((step) => step[key].p50), `${title} ${RANK_NAMES.p50}`, colourOf(0), MS),
      curve(of((step) => step[key].p95), `${title} p95`, MS, true),
    ],
  });
  const failures = single(tr("Failed requests"), "error_rate", SHARE);
  const own = limits.filter(({ values }) => values).map(({ title, kind, values, limit, text }) => ({
    title: plain(title), note: kind === "ms" ? "ms" : "", axis: kind === "share" ? { tickformat: ".2~%" } : {},
    traces: [curve(values, plain(title), { ms: MS, share: SHARE }[kind] ?? PLAIN)], limits: [{ limit, text }],
  }));
  const panels = [
    ...own, timing(tr("First token"), "ttft_ms"), timing(tr("Whole reply"), "latency_ms"),
    ...faultPanels((key, title) => [curve(of((step) => step.faults[key] ?? 0), title, SHARE)]),
    single(tr("Good replies a second"), "goodput", PLAIN),
    { ...failures, axis: failures.limits.length ? { tickformat: ".2~%" } : shareAxis(failures.traces) },
  ].filter(anyValue).concat(single(tr("Requests a second"), "requests_per_second", PLAIN));
  const chart = stacked(panels, { title: tr("People at once"), rangemode: "tozero", ...wholeTicks([0, ...x]) }, 124);
  chart.traces.forEach((trace) => (trace.cliponaxis = false));
  chart.layout.shapes = capacity === null ? [] : [upright(capacity, themed("good"))];
  panels.forEach((panel, index) => panel.limits?.forEach((limit) => drawLimit(chart.layout, index, limit)));
  return chart;
}

function drawLimit({ shapes, annotations }, panel, { limit, text, metric = "" }) {
  const yref = `y${panel ? panel + 1 : ""}`, color = themed("bad"), rank = RANK_NAMES[metric.split(".")[1]];
  shapes.push({ type: "line", xref: "paper", x0: 0, x1: 1, yref, y0: limit, y1: limit, line: { color, width: 1.5 } });
  annotations.push({
    text: plain(tr("limit {limit}", { limit: rank ? `${text} (${rank})` : text })), showarrow: false, font: { color },
    xref: "paper", x: 0, xanchor: "left", yref, y: limit, yanchor: "bottom",
  });
}

const CHARTS = {
  capacity: capacityChart, timeline: timelineChart, ttft_ms: histogramChart, latency_ms: histogramChart,
  by_turn: byTurnChart, turn_counts: turnCountsChart,
};

async function drawCharts() {
  const present = Object.keys(CHARTS).filter((name) => data[name]);
  await Promise.all(present.map(async (name) => draw(byId(`chart-${name}`), CHARTS[name](data[name]))));
  document.documentElement.dataset.charts = "drawn";
}

drawCharts();
matchMedia("screen and (prefers-color-scheme: dark)").addEventListener("change", drawCharts);
for (const name of ["beforeprint", "afterprint"]) addEventListener(name, drawCharts);
