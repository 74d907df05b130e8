// What every chart shares: colours from the style sheet, panels on one x axis, and labels that stay text.

const themed = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
// The widths of a chart in print.css. A page cannot measure the paper.
const PRINTED_WIDE = 858, PRINTED_HALF = 400;
const PLOT_LEFT = 52;

const inDigits = (digits, unit = "") => (value) => value.toLocaleString("en-US", { maximumFractionDigits: digits }) + unit;
const inPercent = (share) => inDigits(2, "%")(100 * share);

// `say` words a value for the tooltip. It also gets the value's place.
function line(x, y, name, color, say, dotted = false) {
  return {
    type: "line", name, color, say, data: y.map((value, at) => [x[at], value]), showAllSymbol: true, symbol: "circle",
    // A point between two gaps has no line to show it.
    symbolSize: (_, { dataIndex: at }) => (y[at - 1] == null && y[at + 1] == null ? 5 : 0),
    lineStyle: dotted ? { width: 1.5, type: [2, 3] } : { width: 2 },
  };
}

// A straight line across a panel, at `{ xAxis }` or `{ yAxis }`. The y axis grows to hold it and its text.
function rule(at, lineStyle, text = "") {
  const label = { formatter: () => text, position: "insideStartTop", distance: 2, color: lineStyle.color, fontFamily: themed("font") };
  return {
    type: "line", symbol: "none", data: [[at.xAxis ?? 0, 1.25 * (at.yAxis ?? 0)]],
    markLine: { symbol: "none", precision: -1, data: [at], lineStyle, label },
  };
}

const upright = (xAxis, color) => rule({ xAxis }, { color, width: 1, type: [4, 4] });

// Made of elements, because ECharts would read a string as HTML.
function tooltipOf(points, series) {
  const box = document.createElement("div");
  const add = (text) => box.appendChild(Object.assign(document.createElement("div"), { textContent: text }));
  add(inDigits(2)(Number(points[0].axisValue))).style.fontWeight = 600;
  for (const { seriesIndex, dataIndex, value: [, y], color } of points.sort((a, b) => a.seriesIndex - b.seriesIndex)) {
    const { name, say } = series[seriesIndex];
    if (y == null) continue;
    const row = add([name, say(y, dataIndex)].filter(Boolean).join(": "));
    row.style.cssText = `margin-top: 2px; padding-left: 6px; border-left: 3px ${series[seriesIndex].lineStyle?.type ? "dotted" : "solid"} ${color}`;
  }
  return box;
}

function chartIn(holder) {
  holder.replaceChildren();
  const chart = echarts.init(holder, null, { renderer: "svg" });
  chart.getZr().on("dblclick", () => chart.dispatchAction({ type: "dataZoom", start: 0, end: 100 }));
  new ResizeObserver(() => isPrinting() || chart.getWidth() === holder.clientWidth || chart.resize({ width: "auto" })).observe(holder);
  return chart;
}

// Panels one above the other. Each has `series`, and may have a `title`, a `note`, a `tick` format and a `y` axis.
// `behind` holds series that every panel shows.
function draw(holder, { panels, x, panelHeight = 220, behind = [], zooms = false }) {
  const [ink, muted, faint, card, fontFamily] = ["ink", "muted", "line", "card", "font"].map(themed);
  const text = { fontFamily, fontSize: 12, color: muted };
  const above = panels[0].title ? 32 : 10, height = panels.length * panelHeight + 46;
  const width = !isPrinting() ? holder.clientWidth : holder.closest(".grid > :not(.wide)") ? PRINTED_HALF : PRINTED_WIDE;
  const isNarrow = width < 500, left = isNarrow ? 0 : PLOT_LEFT;
  const series = panels.flatMap((panel, at) => [...panel.series, ...behind].map((one) => (
    { xAxisIndex: at, yAxisIndex: at, silent: true, emphasis: { disabled: true }, tooltip: { show: Boolean(one.say) }, ...one })));
  const titles = ({ title = "", note = "" }, at) => [
    { text: title, left, textStyle: { ...text, color: ink, fontWeight: "bold" } },
    { text: note, left: left + 8 + echarts.format.getTextRect(title, `bold 12px ${fontFamily}`).width, textStyle: { ...text, fontWeight: "normal" } },
  ].map((part) => ({ ...part, top: at * panelHeight + (isNarrow ? 11 : 14), padding: 0 }));
  // On a touch screen a drag must scroll the page, not zoom the chart.
  const drags = zooms && matchMedia("(pointer: fine)").matches;

  holder.style.height = `${height}px`;
  const chart = echarts.getInstanceByDom(holder) ?? chartIn(holder);
  if (width !== chart.getWidth()) chart.resize({ width });
  chart.setOption({
    animation: false, backgroundColor: card, series, title: panels.flatMap(titles),
    grid: panels.map((_, at) => ({ left: PLOT_LEFT, right: 16, top: at * panelHeight + above, height: panelHeight - above })),
    xAxis: panels.map((_, gridIndex) => ({
      type: "value", gridIndex, splitNumber: isNarrow ? 4 : 8, nameLocation: "middle", nameGap: 28, nameTextStyle: text,
      splitLine: { show: false }, axisTick: { show: false }, axisLine: { onZero: false, lineStyle: { color: faint } },
      ...x, axisLabel: { ...text, hideOverlap: true, formatter: (value) => inDigits(3)(Number(value)), ...x.axisLabel },
      ...(gridIndex < panels.length - 1 && { name: "", axisLabel: { show: false } }),
    })),
    yAxis: panels.map(({ tick = inDigits(3), y }, gridIndex) => ({
      gridIndex, splitNumber: panels.length > 1 ? 2 : 4, axisLine: { show: false }, axisTick: { show: false },
      splitLine: { lineStyle: { color: faint } }, axisLabel: { ...text, hideOverlap: true, formatter: tick }, ...y,
    })),
    axisPointer: { link: [{ xAxisIndex: "all" }], lineStyle: { color: muted } },
    tooltip: {
      trigger: "axis", confine: true, transitionDuration: 0, formatter: (points) => tooltipOf(points, series),
      backgroundColor: card, borderColor: faint, padding: 8, textStyle: { ...text, color: ink, lineHeight: 16 },
      extraCssText: "white-space: normal; width: max-content; max-width: 90%",
    },
    // The toolbox's buttons are hidden: its drag is always on, and the first zoom ties the panels together.
    ...(drags && {
      dataZoom: { type: "inside", disabled: true, xAxisIndex: "all", filterMode: "none" },
      toolbox: { top: -99, feature: { dataZoom: { yAxisIndex: false, filterMode: "none", brushStyle: { color: `${muted}44` } } } },
    }),
  }, { replaceMerge: "series" });
  if (drags) chart.dispatchAction({ type: "takeGlobalCursor", key: "dataZoomSelect", dataZoomSelectActive: true });
}
