// The estimate and the start. It is the last script, so it also loads the form.
"use strict";

const roundedUp = (value) => {
  const unit = 10 ** (Math.floor(Math.log10(value)) - 1);
  return Number((Math.ceil(value / unit) * unit).toPrecision(2));
};

function estimateTiles(estimate) {
  const tokens = (estimate.bot_tokens ?? 0) + (estimate.persona_tokens ?? 0) + (estimate.judge_tokens ?? 0);
  const amount = App.dollars(estimate.usd ?? 0);
  const cost = estimate.usd == null ? tr("Not known") : estimate.cost_complete ? amount : tr("{amount} or more", { amount });
  const tile = (label, value, note) => el("div", { class: "tile" }, el("dt", {}, label), el("dd", {}, el("b", {}, value)), note && el("dd", { class: "note" }, note));
  return el("dl", { class: "estimate" },
    tile(tr("Requests to the bot"), App.count(estimate.requests), trPlural("in {n} conversation", "in {n} conversations", estimate.conversations)),
    tile(tr("Time"), App.timespan(estimate.seconds)),
    tile(tr("Tokens"), tokens ? App.count(tokens) : tr("Not known"), tokens > 0 && estimate.bot_tokens == null && tr("The bot does not report its own.")),
    tile(tr("Cost"), cost, isPractice() ? tr("The practice bot only pretends to bill.") : !estimate.cost_complete && tr("Some prices are not known.")));
}

// Twice the estimate, so that an ordinary run finishes. In dollars only if every price is known.
function capField(estimate) {
  const { cap_usd, cap_tokens } = state.values;
  const tokens = (estimate?.bot_tokens ?? 0) + (estimate?.persona_tokens ?? 0) + (estimate?.judge_tokens ?? 0);
  const inDollars = cap_usd || (!cap_tokens && estimate?.cost_complete && estimate.usd > 0);
  const [name, label, value] = inDollars
    ? ["cap_usd", tr("Cap (US dollars)"), cap_usd || roundedUp(Math.max(2 * estimate.usd, 0.5))]
    : ["cap_tokens", tr("Cap (tokens)"), cap_tokens || (tokens ? roundedUp(Math.max(2 * tokens, 100_000)) : "")];
  const hint = state.values.purpose === "capacity"
    ? tr("The search ends at the cap. Leave it empty for no cap.")
    : tr("The run stops at the cap, and can be resumed. Leave it empty for no cap.");
  const input = el("input", { name, value, inputmode: "decimal", autocomplete: "off", oninput: warn });
  const warning = el("p", { class: "notice warn", role: "alert" });
  function warn() {
    const share = Number(input.value.normalize("NFKC").replace(/[$,]/g, "")) / (inDollars ? estimate?.usd : tokens);
    warning.hidden = !(share > 0 && share < 1);
    const counts = { n: App.count(Math.floor(share * estimate?.conversations)), total: App.count(estimate?.conversations) };
    if (!warning.hidden) warning.textContent = tr("At this cap, the run stops after about {n} of {total} conversations.", counts);
  }
  warn();
  return el("div", { class: "field" }, field(label, input, hint), warning);
}

function confirmEstimate(job) {
  const body = el("div", { class: "field" }, el("p", { class: "waiting", role: "status" }, el("span", { class: "spinner" }), el("span", {}, tr("Holding one conversation, to measure it…"))));
  const showTurn = ({ live }) => {
    const n = live?.conversations.at(-1)?.turns.length;
    if (n) body.querySelector(".waiting :last-child").textContent = tr("Holding one conversation, to measure it… turn {n}", { n });
    return body.isConnected;
  };
  async function measure(form, confirm) {
    confirm.disabled = true;
    try {
      const estimate = await App.finished(job, showTurn);
      const note = state.values.purpose === "capacity"
        ? tr("These are for the longest search. It ends sooner when the bot reaches its limit.")
        : tr("These are scaled up from one conversation, so take them as rough.");
      body.replaceWith(estimateTiles(estimate), el("p", { class: "note" }, note, " ", estimate.judge_tokens > 0 && tr("{tokens} of the tokens are for the model to read the replies.", { tokens: App.count(estimate.judge_tokens) })), capField(estimate));
    } catch (error) {
      if (error.cancelled) return void api(`/api/jobs/${job}/stop`, {});
      body.replaceWith(el("p", { class: "notice warn", role: "alert" }, App.withCode(error.message)), capField(null));
      confirm.textContent = tr("Start anyway");
    }
    confirm.disabled = false;
    return confirm.focus();
  }
  function submit(form) {
    const cap = Object.fromEntries(new FormData(form));
    const input = form.querySelector("input"), isFitted = !state.values[input.name] && input.value === input.defaultValue;
    return post(`/api/setup/start?confirmed${isFitted ? "=fitted" : ""}`, () => ({ ...formData(), values: { ...state.values, ...cap } }));
  }
  return dialog({ title: tr("Before it starts"), body, action: tr("Start"), onOpen: measure, submit });
}

// A mistake names its row by its place among those that run.
function dropBlankRows() {
  if (state.personas.length > Math.max(typedPersonas().length, 1) || state.questions.length > typedQuestions().length) {
    Object.assign(state, { personas: typedPersonas(), questions: typedQuestions() });
    renderPersonas();
    renderQuestions();
  }
}

$("start").addEventListener("click", () => busy($("start"), async () => {
  dropBlankRows();
  let started = await post("/api/setup/start");
  if (started.estimate) started = await confirmEstimate(started.estimate);
  if (!started) return;
  state.isEdited = false;
  remember();
  location.assign(started.url);
}));

for (const id of ["practice", "practice-knowledge"]) {
  $(id).addEventListener("click", () => busy($(id), async () => {
    location.assign((await api(`/api/setup/${id}`, {})).url);
  }));
}

load(newState(storedState() ?? {}));
const asked = new URLSearchParams(location.search);
if (asked.has("run")) {
  history.replaceState(null, "", "/");
  busy($("open"), () => openSetup({ run: asked.get("run"), unreached: asked.has("unreached"), use: asked.get("use") }));
}
