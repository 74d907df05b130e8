// The state of the form, and its copy in the browser. A key is never part of it, only the key's variable.
"use strict";

const { el, api, busy, dialog, field, toast } = App;
const $ = (id) => document.getElementById(id);
const setup = $("setup");
const DATA = JSON.parse($("setup-data").textContent);
const STORED = `doppelsim-setup ${DATA.folder}`;
// Each script adds the function that draws its part from `state`.
const renderers = [];
let state;

const priceValues = (price) => ({ price_input: String(price?.input ?? ""), price_output: String(price?.output ?? "") });

function providerValues(name) {
  const { url, model } = DATA.providers[name];
  return { provider: name, model_url: url, model_name: model, model_key: "", ...priceValues(DATA.prices[name]) };
}

function newState(form = {}) {
  const values = { bot_kind: "dify", purpose: "try", practice_app: "support", ...providerValues("openai"), ...form.values };
  const sent = { personas: [], questions: [], inputs: {}, inputs2: {}, population: {}, base: "", dropped: [] };
  return { ...sent, apps: {}, forms: {}, chosen: {}, offers: [], ...form, values };
}

// Each tab has its own form. A new tab starts from the one that was edited last.
function storedState() {
  try {
    return JSON.parse(sessionStorage.getItem(STORED) ?? localStorage.getItem(STORED));
  } catch {
    return null;
  }
}

// A key that was pasted into the wrong field, or a URL that holds one.
const KEY_IN_TEXT = /^\s*(app|sk)-[\w-]{16,}\s*$|^[^/]*\/\/[^/$]*@|^\S*\?\S*(key|token|secret|sig)\w*=[^$]/i;

function remember() {
  const text = JSON.stringify(state, (name, value) => (name !== "base" && typeof value === "string" && KEY_IN_TEXT.test(value) ? "" : value));
  try {
    for (const storage of [sessionStorage, localStorage]) storage.setItem(STORED, text);
  } catch {
    // The storage is full or switched off. The form still works.
  }
}

const SENT = ["values", "personas", "questions", "inputs", "inputs2", "population", "base", "dropped"];
const formData = () => Object.fromEntries(SENT.map((part) => [part, state[part]]));
const isValue = (control) => control.name && control.type !== "password" && !/^(input2?|persona|question)-/.test(control.name);
const showField = (name, shown) => ($(name).closest(".field").hidden = !shown);

function render() {
  for (const control of [...setup.elements].filter(isValue)) {
    const value = state.values[control.name] ?? "";
    if (control.type === "radio") control.checked = control.value === value;
    else if (control.value !== value) control.value = value;
  }
  for (const draw of renderers) draw();
  remember();
}

// Replaces the whole form.
function load(next) {
  state = next;
  KEY_OWNERS.forEach(clearKey);
  App.clearErrors(setup);
  showNotes();
  renderPersonas();
  renderQuestions();
  renderInputs();
  render();
  return connectKnown();
}

async function post(path, body = formData) {
  await syncKeys();
  try {
    return await api(path, body());
  } catch (error) {
    const { fields } = error;
    if (fields?.model_url && $("model_url").closest("[hidden]")) {
      fields.provider = fields.model_url;
      delete fields.model_url;
    }
    throw error;
  }
}

setup.addEventListener("input", ({ target }) => {
  if (isValue(target)) state.values[target.name] = target.value;
  state.isEdited = true;
  if (!target.matches("select, [type=radio]")) for (const draw of renderers) draw();
  else planSoon();
  remember();
});

// Enter in a field checks that field. Only the button, or Ctrl+Enter, starts a run.
setup.addEventListener("submit", (event) => event.preventDefault());
setup.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) $("start").click();
});
