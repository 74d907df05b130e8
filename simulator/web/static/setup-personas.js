// The personas, edited in place, and the files that stand in for them.
"use strict";

const ROWS_AT_A_TIME = 50;
let shownRows = ROWS_AT_A_TIME;

const blankPersona = () => ({ name: "", description: "", goal: "", script: "", loaded: "" });
const isBlank = (persona) => !Object.values(persona).some((text) => text.trim());
const usesFile = () => Boolean(state.values.persona_file || state.values.replay);
const typedPersonas = () => state.personas.filter((persona) => !isBlank(persona));

function needsModel() {
  if (hasQuestions() && waysToAsk().some((way) => ["reworded", "follow_up"].includes(way))) return true;
  if (usesFile()) return !(state.values.replay || state.values.all_scripted);
  if (!typedPersonas().length) return !hasQuestions() && state.values.purpose !== "answers";
  return typedPersonas().some((persona) => !persona.script);
}

function attributesOf(persona) {
  const { attributes, facts } = JSON.parse(persona.loaded || "{}");
  return Object.entries({ ...attributes, ...facts }).map(([name, value]) => `${name}: ${value}`).join(" · ");
}

function personaRow(persona, place) {
  const bound = (tag, key, attributes) => {
    const control = el(tag, { autocomplete: "off", ...attributes, oninput: () => (persona[key] = control.value) });
    control.value = persona[key];
    return control;
  };
  const number = { n: place + 1 };
  const isScripted = Boolean(persona.script);
  const remove = () => {
    state.personas.splice(place, 1);
    renderPersonas();
    render();
    $("add-persona").focus();
  };
  const top = el("div", { class: `top ${persona.name || persona.loaded ? "named" : ""}` },
    bound("input", "name", { placeholder: tr("Persona {n}", number), "aria-label": tr("Name of persona {n}", number) }),
    isScripted && el("span", { class: "badge" }, tr("Script")),
    el("button", { class: "button quiet small", type: "button", "aria-label": tr("Remove persona {n}", number), onclick: remove }, "✕"));
  const example = tr("For example: A nurse of 34 on a short break. Answers in a few words, and gets annoyed when asked twice.");
  const main = isScripted
    ? field(tr("Messages, one on each line"), bound("textarea", "script", { name: `persona-${place}` }))
    : field(tr("Describe the person"), bound("textarea", "description", { name: `persona-${place}`, placeholder: place ? "" : example }));
  main.classList.add("main");
  const goal = !isScripted && field(tr("Goal"), bound("input", "goal", { placeholder: tr("Optional. For example: return a jacket") }));
  if (goal) goal.classList.add("goal");
  const attributes = attributesOf(persona);
  return el("div", { class: "persona-row" }, top, main, goal, attributes && el("p", { class: "note" }, attributes));
}

function renderPersonas() {
  if (!state.personas.length) state.personas.push(blankPersona());
  const showMore = () => {
    shownRows += ROWS_AT_A_TIME;
    renderPersonas();
  };
  const rows = state.personas.slice(0, shownRows).map(personaRow);
  if (state.personas.length > shownRows) rows.push(el("button", { class: "button", type: "button", onclick: showMore }, tr("Show more")));
  $("personas").replaceChildren(...rows);
}

function addPersonas(personas) {
  Object.assign(state.values, { persona_file: "", replay: "" });
  const first = typedPersonas().length;
  state.personas = [...typedPersonas(), ...personas];
  shownRows = Math.max(shownRows, first + 1);
  renderPersonas();
  render();
  const row = $("personas").children[first];
  if (row) $("personas").scrollTop += row.getBoundingClientRect().top - $("personas").getBoundingClientRect().top - 4;
  return row;
}

function showNotes(notes = []) {
  $("persona-notes").hidden = !notes.length;
  $("persona-notes").replaceChildren(...App.withCode(notes.join("\n")));
}

let shownFiles;
renderers.push(() => {
  const count = usesFile() ? state.fileCount : typedPersonas().length;
  $("persona-count").textContent = count > 1 ? trPlural("{n} persona", "{n} personas", count) : "";
  const labels = DATA.files;
  const used = Object.keys(labels).filter((name) => state.values[name] && !(name === "dsl" && isPractice()));
  if (shownFiles === (shownFiles = JSON.stringify(used.map((name) => [name, state.values[name]])))) return;
  $("files").replaceChildren(...used.map((name) => {
    const file = state.values[name].split(/[/\\]/).pop();
    const remove = () => {
      state.values[name] = "";
      render();
      $("from-file").focus();
    };
    const edit = el("button", { class: "button small", type: "button", onclick: () => busy(edit, () => useSheet(state.values[name])) }, tr("Show and edit"));
    return el("div", { class: "file-chip", "data-field": name, tabindex: -1 }, el("b", {}, labels[name]), el("span", {}, file), name === "question_file" && edit,
      el("button", { class: "button quiet small", type: "button", "aria-label": tr("Remove {file}", { file }), onclick: remove }, "✕"));
  }));
});

$("add-persona").addEventListener("click", () => addPersonas([blankPersona()]).querySelector("textarea").focus());
