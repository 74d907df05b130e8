// What will run, as the server reads the form: its size, the settings that have no field, and offers.
"use strict";

let planTimer, plannedFor, shownOffers;
let plannedOffers = [];

function showUnseen(settings) {
  const chip = ([path, text]) => el("span", { class: "file-chip" }, el("bdi", {}, text),
    el("button", { class: "button quiet small", type: "button", "aria-label": tr("Remove {file}", { file: text }), onclick: () => drop(path) }, "✕"));
  function drop(path) {
    state.dropped.push(path);
    state.isEdited = true;
    render();
  }
  if ($("unseen").dataset.shown === ($("unseen").dataset.shown = JSON.stringify(settings))) return;
  $("unseen").replaceChildren(...(settings.length ? [el("span", { class: "note" }, tr("Also in effect, from the opened set-up:")), ...settings.map(chip)] : []));
}

function takeOffer({ field: name, value }) {
  $(name).value = value;
  for (const type of ["input", "change"]) $(name).dispatchEvent(new Event(type, { bubbles: true }));
  $(name).focus();
}

function showOffers() {
  const open = [...state.offers, ...plannedOffers].filter((offer) => state.values[offer.field] !== offer.value);
  if (shownOffers === (shownOffers = JSON.stringify(open))) return;
  for (const old of setup.querySelectorAll(".offer")) old.remove();
  for (const offer of open) {
    const use = el("button", { class: "button small", type: "button", onclick: () => takeOffer(offer) }, tr("Use it"));
    $(offer.field).closest(".field").parentElement.after(el("p", { class: "notice offer", role: "status" }, el("span", {}, offer.text), use));
    if ($("more-settings").contains($(offer.field))) $("more-settings").open = true;
  }
}

async function plan() {
  const asked = JSON.stringify(formData());
  if (plannedFor === (plannedFor = asked)) return;
  // Start says what is wrong.
  const { line = "", unseen = [], offers = [] } = await api("/api/setup/plan", formData()).catch(() => ({}));
  if (plannedFor !== asked) return;
  $("plan").textContent = line;
  showUnseen(unseen);
  plannedOffers = offers;
  showOffers();
}

function planSoon() {
  clearTimeout(planTimer);
  planTimer = setTimeout(plan, 200);
}

renderers.push(showOffers, planSoon);
