"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("chart-data").textContent);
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
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const milliseconds = (value) => `${value >= 100 ? whole(value) : Number(value.toPrecision(3))} ms`;
