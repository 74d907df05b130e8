// What belongs to the connected app: its inputs and its version.
"use strict";

const fieldsOf = (bot) => state.forms[bot]?.fields ?? [];
// Version B has A's inputs, but for those that are set for it.
const inputsOf = (bot) => (bot === "bot" ? state.inputs : { ...state.inputs, ...state.inputs2 });

function adopt(bot, app) {
  const { values } = state, before = state.forms[bot];
  const isAnother = Boolean(before) && before.name !== app.name;
  const isOpened = state.base && !isAnother && (bot === "bot" ? !state.isOtherKind : values.opened_purpose === "compare");
  state.forms[bot] = { name: app.name, fields: app.fields, hasVersions: app.has_versions };
  values[`${bot}_type`] = app.type;
  const takesMessage = ({ variable }) => variable === (values[`${bot}_query_input`] || "query");
  if (!app.type || !app.fields.some(takesMessage)) values[`${bot}_query_input`] = app.query_input ?? "";
  if (isAnother) Object.assign(values, { [`${bot}_version`]: "", [bot === "bot" ? "dsl" : "bot2_dsl"]: "" });
  if (bot === "bot") {
    // The name was that of the app before.
    if (values.app_name && values.app_name !== app.name) Object.assign(values, { name: "", file: "" });
    values.app_name = app.name ?? "";
    if (isAnother) forgetApp();
    if (!isOpened) state.inputs = Object.fromEntries(app.fields.map(({ variable, suggested }) => [variable, state.inputs[variable] ?? suggested]));
  } else if (isAnother) state.inputs2 = {};
  state.population = { ...app.population, ...state.population };
  if (!isOpened && state.forms.bot && state.forms.bot2) fitVersionB();
  // Drawing them again would take the focus from one that is being typed in.
  if (JSON.stringify(before) !== JSON.stringify(state.forms[bot])) renderInputs();
}

function forgetApp() {
  const drawn = Object.values(state.inputs).flatMap((value) => [...value.matchAll(/{{\s*(.+?)\s*}}/g)]);
  if (state.base) state.dropped.push(...drawn.map(([, name]) => ["population", name]));
  Object.assign(state, { inputs: {}, inputs2: {}, population: {} });
}

function fitVersionB() {
  const suggested = new Map(fieldsOf("bot2").map((item) => [item.variable, item.suggested]));
  for (const name of new Set([...suggested.keys(), ...Object.keys(state.inputs)])) {
    if (!suggested.has(name)) state.inputs2[name] = "";
    else if (!fieldsOf("bot").some(({ variable }) => variable === name)) state.inputs2[name] ??= state.inputs[name] ?? suggested.get(name);
  }
}

function setInput(bot, variable, value) {
  if (bot === "bot") state.inputs[variable] = value;
  else if (value === (state.inputs[variable] ?? "")) delete state.inputs2[variable];
  else state.inputs2[variable] = value;
  if (bot === "bot") renderInputs(["bot2"]);
}

function inputControl(bot, { variable, kind, options, suggested }) {
  const value = inputsOf(bot)[variable] ?? "";
  const attributes = { name: `input${bot.slice(3)}-${variable}`, oninput: (event) => setInput(bot, variable, event.target.value) };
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

function renderInputs(bots = ["bot", "bot2"]) {
  for (const bot of bots) $(`inputs${bot.slice(3)}`).replaceChildren(...(bot === "bot" || isComparing() ? inputFields(bot) : []));
}

function inputFields(bot) {
  const message = state.values[`${bot}_type`] === "dify-workflow" && (state.values[`${bot}_query_input`] || "query");
  const values = inputsOf(bot), known = fieldsOf(bot);
  const others = Object.keys(values).filter((name) => !known.some(({ variable }) => variable === name) && (bot === "bot" || values[name]));
  const all = [...known, ...others.map((variable) => ({ variable, label: variable, kind: "text-input" }))];
  return all.filter(({ variable }) => variable !== message).map((item) => {
    const control = inputControl(bot, item);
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
  });
}

renderers.push(() => {
  const { values } = state;
  for (const bot of ["bot", "bot2"]) {
    $(`${bot}-app`).hidden = !["dify", "practice"].includes(values.bot_kind) || (bot === "bot2" && !isComparing());
    const mayHaveVersions = state.forms[bot] ? state.forms[bot].hasVersions : isComparing();
    showField(`${bot}_version`, values.bot_kind === "dify" && Boolean(values[`${bot}_version`] || mayHaveVersions));
  }
});

// Two versions of one app share its key.
for (const bot of ["bot", "bot2"]) {
  $(`${bot}_version`).addEventListener("input", () => {
    const { values } = state;
    if (!isComparing() || values.bot2_key || $("bot2_key").value || values.bot2_url !== values.bot_url) return;
    values.bot2_key = values.bot_key;
    connect("bot2");
  });
}

setup.elements.bot_kind.addEventListener("change", () => {
  forgetApp();
  Object.assign(state, { apps: {}, forms: {}, isOtherKind: true });
  Object.assign(state.values, { name: "", file: "", app_name: "", dsl: "", practice_app: "support" });
  if (isPractice() && !knownKeys.model) Object.assign(state.values, providerValues("stand-in"));
  if (!isPractice() && state.values.provider === "stand-in") Object.assign(state.values, providerValues("openai"));
  if (isPractice()) state.values.phrases ||= DATA.practice_phrase;
  else if (state.values.phrases === DATA.practice_phrase) state.values.phrases = "";
  App.clearErrors(setup);
  renderInputs();
  render();
  connectKnown();
  fitPracticeToPurpose();
});
