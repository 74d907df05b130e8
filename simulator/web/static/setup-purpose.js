// What the test is for. A purpose fills in only the settings that the user has not chosen.
"use strict";

const PURPOSE_FIELDS = [...$("purpose-settings").querySelectorAll("input, select")].map((input) => input.name);
const MOST_TRIED = 5;

function usualOf(purpose) {
  const usual = DATA.defaults[purpose];
  return hasQuestions() && "conversations" in usual ? { ...usual, conversations: "" } : usual;
}

// Those of an opened set-up count as chosen.
function chosenIn({ values }) {
  const isChosen = ([name, usual]) => values[name] !== usual && (values[name] || name === "review");
  return Object.fromEntries(Object.entries(DATA.defaults[values.purpose]).filter(isChosen).map(([name]) => [name, values[name] ?? ""]));
}

function choosePurpose(purpose) {
  const isSame = purpose === state.values.purpose;
  state.values.purpose = purpose;
  for (const [name, usual] of Object.entries(usualOf(purpose))) {
    if (!isSame || name === "conversations") state.values[name] = state.chosen[name] ?? usual;
  }
}

renderers.push(() => {
  for (const name of PURPOSE_FIELDS) showField(name, name in DATA.defaults[state.values.purpose]);
  $("purpose-saved").hidden = ![state.values.purpose, state.values.opened_purpose].includes("saved");
  if (state.values.cap_usd || state.values.cap_tokens) $("more-settings").open = true;
});

$("purpose-settings").addEventListener("input", ({ target }) => (state.chosen[target.name] = target.value));

// Before the form's own listener, while the state still has the last purpose.
setup.querySelector(".purposes").addEventListener("input", ({ target }) => choosePurpose(target.value));

setup.querySelector(".purposes").addEventListener("change", () => {
  App.clearErrors($("purpose-settings"));
  if (isComparing()) state.values.bot2_url ||= state.values.bot_url;
  renderInputs();
  render();
  $("purpose-settings").scrollIntoView({ block: "nearest" });
  if (isComparing()) connect("bot2");
  fitPracticeToPurpose();
});
