// What every chart shares: colours from the style sheet, axes, and labels that stay text.

const themed = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const colourOf = (index) => themed(`series-${index % SERIES_COLOURS}`);
// The widths of a chart in print.css. A page cannot measure the paper.
const PRINTED_WIDE = 858, PRINTED_HALF = 400;

// plotly reads a subset of HTML in labels, and fills in %{...}.
const plain = (text) => text.replace(/[&<>%$]/g, (mark) => `&#${mark.charCodeAt(0)};`);

const seriesName = (index, name) => [several && plain(data.targets[index]), name].filter(Boolean).join(" ");

function axis(settings = {}) {
  const { title, ...rest } = settings;
  const rule = themed("line");
  return {
    gridcolor: rule, linecolor: rule, zeroline: false, automargin: true, fixedrange: true,
    separatethousands: true, exponentformat: "none", ticklabelstandoff: 4,
    title: { text: title, standoff: 8, font: { size: 12 } },
    ...rest,
  };
}

const acrossAxis = (settings) => axis({ showgrid: false, showline: true, ...settings });
const valueAxis = (settings) => axis({ rangemode: "tozero", nticks: 5, ...settings });

const wholeTicks = (values) => (Math.max(...values) - Math.min(...values) < 12 ? { dtick: 1 } : {});

function line(x, y, name, colour, format, dotted = false) {
  // A point between two gaps has no line to show it.
  const alone = (_, at) => (y[at - 1] == null && y[at + 1] == null ? 5 : 0);
  return {
    type: "scatter", mode: "lines+markers", x, y, name,
    line: { color: colour, width: dotted ? 1.5 : 2, dash: dotted ? "2px,3px" : "solid" },
    marker: { color: colour, size: y.map(alone), line: { width: 0 }, opacity: 1 },
    hovertemplate: format,
  };
}

// Panels one above the other, which share the x axis. Each has a title, traces and settings for its y axis.
function stacked(panels, xaxis, panelHeight) {
  const layout = {
    height: panels.length * panelHeight + 60, margin: { t: 28, r: 8, b: 40, l: 44 }, annotations: [],
    grid: { rows: panels.length, columns: 1, pattern: "coupled", ygap: 0.36 },
    xaxis: acrossAxis(xaxis), hoversubplots: "axis",
  };
  const traces = panels.flatMap((panel, index) => {
    const suffix = index ? index + 1 : "";
    layout[`yaxis${suffix}`] = valueAxis({ nticks: 4, ...panel.axis });
    layout.annotations.push({
      text: `<b>${panel.title}</b>  ${panel.note ?? ""}`, showarrow: false, font: { color: themed("ink") },
      xref: "paper", x: 0, xanchor: "left", yref: `y${suffix} domain`, y: 1, yanchor: "bottom", yshift: 3,
    });
    return panel.traces.map((trace) => ({ ...trace, yaxis: `y${suffix}` }));
  });
  return { traces, layout };
}

function upright(x, colour) {
  return { type: "line", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, line: { color: colour, width: 1, dash: "4px,4px" } };
}

function draw(holder, { traces, layout }) {
  const font = { family: themed("font"), size: 12, color: themed("muted") };
  const common = {
    font, height: 260, margin: { t: 8, r: 8, b: 40, l: 44 }, showlegend: false, hovermode: "x unified",
    paper_bgcolor: themed("card"), plot_bgcolor: themed("card"),
    hoverlabel: {
      bgcolor: themed("card"), bordercolor: themed("line"), namelength: -1, font: { ...font, color: themed("ink") },
    },
  };
  holder.style.height = `${layout.height ?? common.height}px`;
  const size = isPrinting() ? { width: holder.closest(".grid > :not(.wide)") ? PRINTED_HALF : PRINTED_WIDE } : { autosize: true };
  return Plotly.react(holder, traces, { ...common, ...layout, ...size }, { displayModeBar: false, responsive: true });
}
