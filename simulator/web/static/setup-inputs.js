// What belongs to the connected app: its inputs and its version.
"use strict";

function adopt(bot, app) {
  if (bot !== "bot") return;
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

renderers.push(() => ($("inputs").hidden = !["dify", "practice"].includes(state.values.bot_kind)));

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
