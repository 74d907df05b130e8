// The bot's card: it connects as soon as it has a URL and a key, and shows the app's own form.
"use strict";

const connecting = { bot: 0, bot2: 0 };
const isComparing = () => state.values.purpose === "compare";
const isPractice = () => state.values.bot_kind === "practice";

async function connect(bot) {
  const attempt = ++connecting[bot];
  const isLatest = () => attempt === connecting[bot];
  try {
    await syncKeys();
    const hasKey = knownKeys[bot] || (state.values.bot_kind === "openai" && state.values[`${bot}_model`] && !state.values[`${bot}_key`]);
    if (!isLatest()) return;
    const isTyped = state.values[`${bot}_url`] && (hasKey || ($(`${bot}_key`).value && state.values.bot_kind === "dify"));
    if (!(isPractice() || isTyped) || state.values.bot_kind === "http") return;
    App.clearErrors($(bot));
    state.apps[bot] = { waiting: true };
    render();
    const app = await api(`/api/setup/${bot}`, formData());
    if (!isLatest()) return;
    state.apps[bot] = app;
    if (bot === "bot") adopt(app);
  } catch (error) {
    if (!isLatest()) return;
    if (error.fields) App.showErrors(setup, error.fields, false);
    else if (!error.cancelled) toast(error.message);
  } finally {
    if (isLatest() && state.apps[bot]?.waiting) delete state.apps[bot];
    render();
  }
}

const connectKnown = () => Promise.all([connect("bot"), isComparing() && connect("bot2")]);

function adopt(app) {
  const isAnother = state.values.app_name && state.values.app_name !== app.name;
  if (isAnother && !state.base) state.values.dsl = "";
  Object.assign(state.values, { app_name: app.name ?? "", bot_type: app.type });
  if (!state.base || isAnother) {
    state.values.query_input = app.query_input ?? "";
    const kept = ({ variable, suggested }) => [variable, (isAnother ? null : state.inputs[variable]) ?? suggested];
    state.inputs = Object.fromEntries(app.fields.map(kept));
  }
  state.population = { ...app.population, ...(isAnother ? {} : state.population) };
  // Drawing them again would take the focus from one that is being typed in.
  if (JSON.stringify(state.fields) === JSON.stringify(app.fields)) return;
  state.fields = app.fields;
  renderInputs();
}

function inputControl({ variable, kind, options, suggested }) {
  const value = state.inputs[variable] ?? "";
  const attributes = { name: `input-${variable}`, oninput: (event) => (state.inputs[variable] = event.target.value) };
  let control;
  if (kind === "select" || kind === "checkbox") {
    const varied = value.includes("{{") ? value : suggested;
    const choices = new Map([
      ...(varied.includes("{{") ? [[varied, tr("Different for each person")]] : []),
      ...(kind === "select" ? options.map((option) => [option, option]) : [["true", tr("On")], ["false", tr("Off")]]),
      ["", tr("Left empty")],
    ]);
    if (!choices.has(value)) choices.set(value, value);
    control = el("select", attributes, [...choices].map(([choice, label]) => el("option", { value: choice }, label)));
  } else {
    control = el(kind === "paragraph" ? "textarea" : "input", { ...attributes, autocomplete: "off", rows: kind === "paragraph" && 1 });
  }
  control.value = value;
  return control;
}

function renderInputs() {
  const known = (state.fields ?? []).filter(({ variable }) => variable !== state.values.query_input);
  const others = Object.keys(state.inputs).filter((name) => !known.some(({ variable }) => variable === name));
  const all = [...known, ...others.map((variable) => ({ variable, label: variable, kind: "text-input" }))];
  $("inputs").replaceChildren(...all.map((item) => {
    const control = inputControl(item);
    const label = [item.label, item.required && el("span", { class: "required" }, tr("required"))];
    const varies = control.value.includes("{{") && control.tagName !== "SELECT";
    const made = field(label, control, varies && tr("Different for each person"));
    if (item.kind.startsWith("file")) {
      const choose = el("button", { class: "button small", type: "button" }, tr("Choose"));
      choose.onclick = () => pickFile("", (file) => busy(choose, async () => {
        control.value = (await upload(file, "input", control.name)).path;
        control.dispatchEvent(new Event("input", { bubbles: true }));
      }));
      made.append(el("div", { class: "with-button" }, control, choose));
    }
    return made;
  }));
}

function connectionStatus(bot) {
  const app = state.apps[bot];
  if (app?.waiting) return [el("span", { class: "spinner" }), tr("Connecting…")];
  if (isPractice()) {
    const isFixed = bot === "bot" && isComparing();
    if (!app?.name) return [];
    return [isFixed ? tr("“{name}” runs on this computer.", app) : tr("“{name}” runs on this computer, with a few bugs to find.", app)];
  }
  if (!app) return bot === "bot" && state.values.bot_kind === "dify" ? [tr("In Dify, open your app and choose API Access. Both are on that page.")] : [];
  const name = app.name ? tr("Connected to “{name}”", app) : tr("Connected");
  return [el("span", { class: "good" }, `✓ ${name}`), app.opening && el("p", { class: "bubble" }, app.opening)].filter(Boolean);
}

const shownStatus = {};
renderers.push(() => {
  $("bot2").hidden = !isComparing();
  for (const title of setup.querySelectorAll("[data-when-comparing]")) title.hidden = !isComparing();
  for (const part of setup.querySelectorAll("[data-own-bot]")) part.hidden = isPractice();
  $("inputs").hidden = !["dify", "practice"].includes(state.values.bot_kind);
  for (const bot of ["bot", "bot2"]) {
    showField(`${bot}_model`, state.values.bot_kind === "openai");
    // A screen reader speaks it at each change.
    const shown = JSON.stringify([state.apps[bot], state.values.bot_kind, isComparing()]);
    if (shown !== shownStatus[bot]) $(`${bot}-status`).replaceChildren(...connectionStatus(bot));
    shownStatus[bot] = shown;
  }
});

for (const bot of ["bot", "bot2"]) {
  let timer;
  $(bot).addEventListener("input", ({ target }) => {
    connecting[bot]++;
    delete state.apps[bot];
    clearTimeout(timer);
    // A URL is tried only once it is whole, so that the key goes to no other host.
    if (target.type === "password") timer = setTimeout(() => connect(bot), 400);
  });
  $(bot).addEventListener("change", () => {
    clearTimeout(timer);
    if (!state.apps[bot]) connect(bot);
  });
}

setup.elements.bot_kind.addEventListener("change", () => {
  Object.assign(state, { apps: {}, fields: [], inputs: {}, population: {} });
  Object.assign(state.values, { app_name: "", dsl: "" });
  if (isPractice() && !knownKeys.model) Object.assign(state.values, providerValues("stand-in"));
  if (!isPractice() && state.values.provider === "stand-in") Object.assign(state.values, providerValues("openai"));
  if (isPractice()) state.values.phrases ||= DATA.practice_phrase;
  else if (state.values.phrases === DATA.practice_phrase) state.values.phrases = "";
  App.clearErrors(setup);
  renderInputs();
  render();
  connectKnown();
});
