// One function for each chart: from its data to plotly's traces and layout.

const MS = "%{y:,.1~f} ms";
const PLAIN = "%{y:,.2~f}";
const SHARE = "%{y:.2~%}";
const ENDING_COLOURS = {
  stop_phrase: "#3d9970", persona_done: "#7cc4a0", script_end: "#5b93c9", persona_gave_up: "#9a7fc9",
  max_turns: "#8c96a3", loop: "#d9b23d", paused: "#6fc0cf", http_error: "#d1504a", rate_limited: "#ee8f4a",
  bot_error: "#a8324f", timeout: "#e58aa5", connection_error: "#a9673a", invalid_response: "#c257b0",
  empty_reply: "#e0b394", conversation_lost: "#7d4a73",
};
const anyValue = (panel) => panel.traces.some((trace) => trace.y.some((value) => value != null));

function shareAxis(traces) {
  const highest = Math.max(...traces.flatMap((trace) => trace.y));
  return { tickformat: ".2~%", ...(highest > 0 ? {} : { range: [-0.0004, 0.0104], tickvals: [0, 0.01] }) };
}

function timelineChart(timeline) {
  const width = timeline.slice_seconds;
  const length = width * timeline.seconds.length;
  const [unit, seconds] = length > 18000 ? ["Hours", 3600] : length > 600 ? ["Minutes", 60] : ["Seconds", 1];
  const x = timeline.seconds.map((at) => at / seconds);
  const lines = (key, name, format, dotted, colour) =>
    timeline.targets.map((target, index) =>
      line(x, target[key], seriesName(index, name), colour ?? colourOf(index), format, dotted));
  const timing = (title, key, name) => ({
    title, note: "ms; p50 solid, p95 dotted",
    traces: [...lines(`${key}_p50`, `${name} p50`, MS), ...lines(`${key}_p95`, `${name} p95`, MS, true)],
  });
  const failures = lines("error_rate", "failed", SHARE, false, several ? null : themed("bad"));
  const panels = [
    {
      title: "Live conversations", note: narrow.matches ? "in flight dotted" : "requests in flight dotted",
      traces: [...lines("live", "live", PLAIN), ...lines("in_flight", "in flight", PLAIN, true)],
    },
    { title: "Requests a second", traces: lines("requests_per_second", "requests/s", PLAIN) },
    timing("First token", "ttft_ms", "first token"),
    timing("Whole reply", "latency_ms", "whole reply"),
    { title: "Failed requests", traces: failures, axis: shareAxis(failures) },
  ];
  const chart = stacked(panels.filter(anyValue), {
    title: `${unit} into the run`, range: [0, length / seconds], hoverformat: ",.2~f",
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
        `n = ${whole(count)}, from ${milliseconds(edges[bin])} to ${milliseconds(edges[bin + 1])}`),
      hovertemplate: `${SHARE} (%{customdata})${several ? "" : "<extra></extra>"}`,
    };
    return [outline, readings];
  });
  const multiples = edges.at(-1) / edges[0] > 1000 ? [1] : [1, 3];
  const tickvals = [1, 10, 100, 1e3, 1e4, 1e5, 1e6].flatMap((power) => multiples.map((multiple) => multiple * power));
  const scale = logarithmic
    ? { type: "log", title: "Milliseconds, log scale", tickvals, ticktext: tickvals.map(whole) }
    : { title: "Milliseconds" };
  return {
    traces,
    layout: { xaxis: acrossAxis({ ...scale, hoverformat: ",.0f" }), yaxis: valueAxis({ tickformat: ".1~%" }) },
  };
}

function byTurnChart(targets) {
  const traces = targets.flatMap((rows, index) =>
    ["p50", "p95"].map((rank) => ({
      ...line(rows.map((row) => row.turn), rows.map((row) => row[rank]), seriesName(index, rank),
        colourOf(index), `${MS} (n = %{customdata:,})`, rank === "p95"),
      customdata: rows.map((row) => row.n),
    })));
  const turns = targets.flat().map((row) => row.turn);
  return {
    traces,
    layout: { xaxis: acrossAxis({ title: "Turn", ...wholeTicks(turns) }), yaxis: valueAxis({ ticksuffix: " ms" }) },
  };
}

function turnCountsChart({ turns, step, counts }) {
  const traces = counts.map((y, index) => ({
    type: "bar", x: turns, y, name: seriesName(index, "conversations"), marker: { color: colourOf(index) },
    hovertemplate: "%{y:,}",
  }));
  const title = step > 1 ? `Replies; a bar spans ${step}, starting at its place` : "Replies";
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

function nodesChart({ titles, times }) {
  const thickness = 0.7 / times.length;
  const traces = times.flatMap((nodes, index) => {
    const y = titles.map((_, row) => row - 0.35 + thickness * (index + 0.5));
    const of = (rank) => ({
      x: nodes.map((node) => node[rank] ?? null), y, name: seriesName(index, rank),
      customdata: titles.map((title) => shortened(title, 60)),
      hovertemplate: "%{customdata}<br>%{fullData.name}: %{x:,.1~f} ms<extra></extra>",
    });
    const colour = colourOf(index);
    const tick = { symbol: "line-ns", size: 10, line: { color: colour, width: 2 } };
    return [
      { ...of("p50"), type: "bar", orientation: "h", width: thickness * 0.85, marker: { color: colour } },
      { ...of("p95"), type: "scatter", mode: "markers", marker: tick },
    ];
  });
  return {
    traces,
    layout: {
      height: Math.max(260, 50 + titles.length * (14 + 11 * times.length)), hovermode: "closest", barmode: "overlay",
      xaxis: valueAxis({ title: "Milliseconds" }), yaxis: namesAxis(titles),
    },
  };
}

// One column of bars for each target; on a narrow screen, one above the other.
function endingsChart({ personas, causes, shares }) {
  const names = personas.length > 1 ? ["Everyone", ...personas] : ["Everyone"];
  const beside = !narrow.matches && shares.length <= 3;
  const rows = beside ? 1 : shares.length;
  const panelHeight = names.length * 24 + 56;
  const layout = {
    height: rows * panelHeight, barmode: "stack", bargap: 0.3, hovermode: "closest", annotations: [],
    margin: { t: several ? 24 : 4, r: 20, b: 24, l: 44 },
    grid: { rows, columns: shares.length / rows, pattern: "independent", xgap: 0.1, ygap: 56 / panelHeight },
  };
  const traces = shares.flatMap((byCause, index) => {
    const suffix = index ? index + 1 : "";
    layout[`xaxis${suffix}`] = axis({ range: [0, 1], tickformat: ".0%", dtick: narrow.matches ? 0.5 : 0.25 });
    layout[`yaxis${suffix}`] = namesAxis(names, { showticklabels: !(beside && index) });
    if (several) {
      layout.annotations.push({
        text: `<b>${seriesName(index)}</b>`, showarrow: false, font: { color: themed("ink") },
        xref: `x${suffix} domain`, x: 0, xanchor: "left", yref: `y${suffix} domain`, y: 1, yanchor: "bottom",
      });
    }
    return causes.map((cause, at) => ({
      type: "bar", orientation: "h", name: cause, xaxis: `x${suffix}`, yaxis: `y${suffix}`,
      x: byCause[at].slice(0, names.length), y: names.map((_, row) => row),
      marker: { color: ENDING_COLOURS[cause] }, customdata: names.map((name) => shortened(name, 60)),
      hovertemplate: `%{customdata}<br>${cause}: %{x:.1~%}<extra></extra>`,
    }));
  });
  return { traces, layout };
}

function capacityChart({ capacity, steps }) {
  const x = steps.map((step) => step.concurrency);
  const outcome = (passed, missed, unjudged) =>
    steps.map((step) => (step.passed === null ? unjudged : step.passed ? passed : missed));
  const marker = {
    size: 9, symbol: outcome("circle", "x", "diamond"),
    color: outcome(themed("good"), themed("bad"), themed("warn")),
  };
  const curve = (read, name, format, dotted) => ({
    ...line(x, steps.map((step) => read(step) ?? null), name, colourOf(0), format, dotted),
    ...(name.endsWith("p50") ? {} : { marker }),
  });
  const timing = (title, key) => ({
    title, note: "ms; p50 solid, p95 dotted",
    traces: ["p50", "p95"].map((rank) => curve((step) => step[key]?.[rank], `${title} ${rank}`, MS, rank === "p95")),
  });
  const failures = [curve((step) => step.error_rate, "Failed", SHARE)];
  const panels = [
    { title: "Requests a second", traces: [curve((step) => step.requests_per_second, "Requests/s", PLAIN)] },
    timing("First token", "ttft_ms"),
    timing("Whole reply", "latency_ms"),
    { title: "Failed requests", traces: failures, axis: shareAxis(failures) },
  ];
  const drawn = panels.filter((panel, index) => !index || anyValue(panel));
  const chart = stacked(drawn, { title: "Conversations at once", rangemode: "tozero", ...wholeTicks([0, ...x]) }, 124);
  chart.traces.forEach((trace) => (trace.cliponaxis = false));
  chart.layout.shapes = capacity === null ? [] : [upright(capacity, themed("good"))];
  return chart;
}

const CHARTS = {
  capacity: capacityChart, timeline: timelineChart, ttft_ms: histogramChart, latency_ms: histogramChart,
  by_turn: byTurnChart, nodes: nodesChart, endings: endingsChart, turn_counts: turnCountsChart,
};

async function drawCharts() {
  const present = Object.keys(CHARTS).filter((name) => data[name]);
  await Promise.all(present.map(async (name) => draw(byId(`chart-${name}`), CHARTS[name](data[name]))));
  document.documentElement.dataset.charts = "drawn";
}

if (data.endings) {
  const keys = data.endings.causes.map((cause) => swatchLabel(cause, ENDING_COLOURS[cause]));
  byId("chart-endings").before(element("p", "legend", ...keys));
}
drawCharts();
matchMedia("screen and (prefers-color-scheme: dark)").addEventListener("change", drawCharts);
narrow.addEventListener("change", drawCharts);
