"use strict";

const byId = (id) => document.getElementById(id);
const embedded = (name) => JSON.parse(byId(`${name}-data`).textContent);
const data = { ...embedded("run"), ...embedded("chart") };
const several = data.targets.length > 1;
const SERIES_COLOURS = 6;

// Strings become text nodes, so nothing that a bot or a persona wrote is ever parsed as markup.
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter((child) => child || child === 0));
  return made;
}

function swatchLabel(name, colour) {
  const swatch = element("i", "swatch");
  swatch.style.background = colour;
  return element("span", "target", swatch, element("bdi", "", name));
}

const targetLabel = (name) => swatchLabel(name, `var(--series-${data.targets.indexOf(name) % SERIES_COLOURS})`);
const whole = (value) => Math.round(value).toLocaleString("en-US");
const milliseconds = (value) => `${value >= 100 ? whole(value) : Number(value.toPrecision(3))} ms`;
const joined = (...parts) => parts.filter(Boolean).join(" · ");

// A cause as the reader sees it: its label and its tone.
const endingOf = (cause) => data.causes[cause] ?? { label: cause, tone: "warn" };

// Charts are drawn again before printing starts, so the class gives them the colours of paper.
const isPrinting = () => document.documentElement.classList.contains("printing");
let unfolded = [];
addEventListener("beforeprint", () => {
  document.documentElement.classList.add("printing");
  unfolded = [...document.querySelectorAll("main details:not([open], .group, .reasoning)")];
  for (const part of unfolded) part.open = true;
});
addEventListener("afterprint", () => {
  document.documentElement.classList.remove("printing");
  for (const part of unfolded) part.open = false;
});

for (const time of document.querySelectorAll("time[datetime]")) {
  time.textContent = new Date(time.dateTime).toLocaleString(document.documentElement.lang, {
    year: "numeric", month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", hourCycle: "h23", timeZoneName: "short",
  });
}
