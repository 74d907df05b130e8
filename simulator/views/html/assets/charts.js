// One function for each chart: from its data to what `draw` takes.

const MS = inDigits(1, " ms"), PLAIN = inDigits(2);
const TIMING_NOTE = tr("ms; median solid, p95 dotted");
const RANK_NAMES = { p50: tr("median"), p95: "p95" };
const colourOf = (index) => themed(`series-${index % SERIES_COLOURS}`);
const seriesName = (index, name) => [several && data.targets[index], name].filter(Boolean).join(" ");
const valuesOf = (panel) => panel.series.flatMap((one) => one.data.map((point) => (point.value ?? point)[1]));
const anyValue = (panel) => valuesOf(panel).some((value) => value != null);

// With no failure, the axis still ends at a small share.
function failurePanel(panel) {
  return { ...panel, tick: inPercent, y: valuesOf(panel).some(Boolean) || panel.limits?.length ? {} : { max: 0.01 } };
}

// A panel for each fault of replies that occurs. `seriesOf` gets its key and its name.
function faultPanels(seriesOf) {
  return Object.entries(data.fault_names)
    .map(([key, title]) => ({ title, note: tr("of the replies"), series: seriesOf(key, title), tick: inPercent }))
    .filter((panel) => valuesOf(panel).some(Boolean));
}

function timelineChart(timeline) {
  const width = timeline.slice_seconds;
  const length = width * timeline.seconds.length;
  const [name, seconds] =
    length > 18000 ? [tr("Hours into the run"), 3600] : length > 600 ? [tr("Minutes into the run"), 60] : [tr("Seconds into the run"), 1];
  const x = timeline.seconds.map((at) => at / seconds);
  const lines = (key, title, say, dotted, colour) =>
    timeline.targets.map((target, index) => line(x, target[key], seriesName(index, title), colour ?? colourOf(index), say, dotted));
  const shares = (key, title) => lines(key, title, inPercent, false, several ? null : themed("bad"));
  const timing = (title, key) => ({
    title, note: TIMING_NOTE,
    series: [...lines(`${key}_p50`, `${title} ${RANK_NAMES.p50}`, MS), ...lines(`${key}_p95`, `${title} p95`, MS, true)],
  });
  const panels = [
    {
      title: tr("People at once"), note: tr("dotted: waiting for a reply"),
      series: [...lines("live", tr("People at once"), PLAIN), ...lines("in_flight", tr("Requests in progress"), PLAIN, true)],
    },
    { title: tr("Requests a second"), series: lines("requests_per_second", tr("Requests a second"), PLAIN) },
    timing(tr("First token"), "ttft_ms"),
    timing(tr("Whole reply"), "latency_ms"),
    ...faultPanels(shares),
    failurePanel({ title: tr("Failed requests"), series: shares("error_rate", tr("Failed requests")) }),
  ];
  const shaded = stretches(timeline.unmeasured).map((ends) => ends.map((end) => ({ xAxis: (end * width) / seconds })));
  return {
    panels: panels.filter(anyValue), panelHeight: 118, zooms: true,
    x: { name, min: 0, max: length / seconds, axisLabel: { showMaxLabel: false } },
    behind: [
      { type: "line", data: [], markArea: { z: -1, data: shaded, itemStyle: { color: themed("wash") } } },
      ...timeline.restarts.map((at) => upright(at / seconds, themed("muted"))),
    ],
  };
}

// Where each unbroken stretch of true flags starts, and where the next false one is.
function stretches(flags) {
  const found = [];
  flags.forEach((flag, index) => {
    if (flag && flags[index - 1]) found.at(-1)[1] += 1;
    else if (flag) found.push([index, index + 1]);
  });
  return found;
}

function histogramChart({ edges, counts, logarithmic }) {
  const middles = edges.slice(1).map((edge, bin) => Math.round((edges[bin] + edge) * 5) / 10);
  const series = counts.flatMap((bins, index) => {
    const total = bins.reduce((sum, count) => sum + count);
    if (!total) return [];
    const shares = bins.map((count) => count / total), color = colourOf(index);
    const say = (share, bin) => `${inPercent(share)} (${trPlural("{n} reply, from {low} to {high}", "{n} replies, from {low} to {high}",
      bins[bin], { low: milliseconds(edges[bin]), high: milliseconds(edges[bin + 1]) })})`;
    return [
      { ...line([edges[0], ...edges], [0, ...shares, 0], "", color), step: "end", lineStyle: { width: 1.5 }, areaStyle: { opacity: 0.2 } },
      { ...line(middles, shares, seriesName(index), color, say), symbol: "none", lineStyle: { opacity: 0 } },
    ];
  });
  const [min, max] = [edges[0], edges.at(-1)];
  const customValues = [1, 10, 100, 1e3, 1e4, 1e5, 1e6].flatMap((power) => (max / min > 1000 ? [power] : [power, 3 * power]));
  const x = logarithmic
    ? { type: "log", name: tr("Milliseconds, log scale"), min, max, axisLabel: { customValues } }
    : { name: tr("Milliseconds"), scale: true };
  return { panels: [{ series, tick: inPercent }], x };
}

function byTurnChart(targets) {
  const series = targets.flatMap((rows, index) =>
    ["p50", "p95"].map((rank) =>
      line(rows.map((row) => row.turn), rows.map((row) => row[rank]), seriesName(index, RANK_NAMES[rank]), colourOf(index),
        (ms, at) => `${MS(ms)} (${trPlural("{n} reply", "{n} replies", rows[at].n)})`, rank === "p95")));
  const ends = { min: ({ min }) => min - 0.2, max: ({ max }) => max + 0.2, axisLabel: { showMinLabel: false, showMaxLabel: false } };
  return { panels: [{ series, tick: MS }], x: { name: tr("Turn"), minInterval: 1, ...ends } };
}

function turnCountsChart({ turns, step, counts }) {
  const series = counts.map((y, index) => ({
    type: "bar", data: y.map((count, at) => [String(turns[at]), count]), name: seriesName(index, tr("Conversations")),
    color: colourOf(index), say: whole, barGap: 0, barMaxWidth: 120,
  }));
  const name = step > 1 ? tr("Replies; a bar spans {step}, starting at its place", { step }) : tr("Replies");
  return { panels: [{ series, y: { minInterval: 1 } }], x: { name, type: "category" } };
}

function capacityChart({ capacity, steps, limits }) {
  const x = steps.map((step) => step.concurrency);
  const cross = "path://M2 0L5 3L8 0L10 2L7 5L10 8L8 10L5 7L2 10L0 8L3 5L0 2Z";
  const marks = steps.map(({ passed }) => (passed === null ? ["diamond", "warn"] : passed ? ["circle", "good"] : [cross, "bad"]));
  const curve = (y, name, say, dotted) => ({
    ...line(x, y, name, colourOf(0), say, dotted), symbolSize: 10,
    data: marks.map(([symbol, tone], at) => ({ value: [x[at], y[at]], symbol, itemStyle: { color: themed(tone) } })),
  });
  const of = (read) => steps.map((step) => read(step) ?? null);
  const limitsOf = (figure) => limits.filter(({ metric, values }) => !values && metric.split(".")[0] === figure);
  const single = (title, key, say) => ({ title, series: [curve(of((step) => step[key]), title, say)], limits: limitsOf(key) });
  const timing = (title, key) => ({
    title, note: TIMING_NOTE, limits: limitsOf(key),
    series: [
      line(x, of((step) => step[key].p50), `${title} ${RANK_NAMES.p50}`, colourOf(0), MS),
      curve(of((step) => step[key].p95), `${title} p95`, MS, true),
    ],
  });
  const own = limits.filter(({ values }) => values).map(({ title, kind, values, limit, text }) => ({
    title, note: kind === "ms" ? "ms" : "", tick: kind === "share" ? inPercent : undefined,
    series: [curve(values, title, { ms: MS, share: inPercent }[kind] ?? PLAIN)], limits: [{ limit, text }],
  }));
  const panels = [
    ...own, timing(tr("First token"), "ttft_ms"), timing(tr("Whole reply"), "latency_ms"),
    ...faultPanels((key, title) => [curve(of((step) => step.faults[key] ?? 0), title, inPercent)]),
    single(tr("Good replies a second"), "goodput", PLAIN),
    failurePanel(single(tr("Failed requests"), "error_rate", inPercent)),
  ].filter(anyValue).concat(single(tr("Requests a second"), "requests_per_second", PLAIN));
  for (const panel of panels) panel.series.push(...(panel.limits ?? []).map(limitLine));
  return {
    panels, panelHeight: 124, behind: capacity === null ? [] : [upright(capacity, themed("good"))],
    x: { name: tr("People at once"), min: 0, max: 1.04 * Math.max(...x), minInterval: 1, axisLabel: { showMaxLabel: false } },
  };
}

function limitLine({ limit, text, metric = "" }) {
  const rank = RANK_NAMES[metric.split(".")[1]];
  const label = tr("limit {limit}", { limit: rank ? `${text} (${rank})` : text });
  return rule({ yAxis: limit }, { color: themed("bad"), width: 1.5, type: "solid" }, label);
}

const CHARTS = {
  capacity: capacityChart, timeline: timelineChart, ttft_ms: histogramChart, latency_ms: histogramChart,
  by_turn: byTurnChart, turn_counts: turnCountsChart,
};

function drawCharts() {
  for (const [name, chart] of Object.entries(CHARTS)) if (data[name]) draw(byId(`chart-${name}`), chart(data[name]));
  document.documentElement.dataset.charts = "drawn";
}

drawCharts();
matchMedia("screen and (prefers-color-scheme: dark)").addEventListener("change", drawCharts);
for (const name of ["beforeprint", "afterprint"]) addEventListener(name, drawCharts);
