// The purpose, the estimate and the start. It is the last script, so it also loads the form.
"use strict";

const PURPOSE_FIELDS = [...$("purpose-settings").querySelectorAll("input, select")].map((input) => input.name);
const MOST_TRIED = 5;

function planLine() {
  const { purpose } = state.values;
  if (purpose !== "try") return tr("You see the cost and the time before a large run starts.");
  const count = Math.min((usesFile() ? state.fileCount : typedPersonas().length) || 1, MOST_TRIED);
  return trPlural("{n} conversation, of at most {turns} turns", "{n} conversations, of at most {turns} turns", count, { turns: state.values.max_turns || 20 });
}

renderers.push(() => {
  for (const name of PURPOSE_FIELDS) showField(name, name in DATA.defaults[state.values.purpose]);
  if (state.values.purpose === "saved") state.hasOwnLoad = true;
  $("purpose-saved").hidden = !state.hasOwnLoad;
  $("plan").textContent = planLine();
});

setup.querySelector(".purposes").addEventListener("change", () => {
  Object.assign(state.values, DATA.defaults[state.values.purpose]);
  App.clearErrors($("purpose-settings"));
  render();
  $("purpose-settings").scrollIntoView({ block: "nearest" });
  if (!isComparing()) return;
  if (!state.values.bot2_url) state.values.bot2_url = state.values.bot_url;
  render();
  connect("bot2");
});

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
  return field(label, el("input", { name, value, inputmode: "decimal", autocomplete: "off" }), hint);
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
    return post("/api/setup/start?confirmed", () => ({ ...formData(), values: { ...state.values, ...cap } }));
  }
  return dialog({ title: tr("Before it starts"), body, action: tr("Start"), onOpen: measure, submit });
}

$("start").addEventListener("click", () => busy($("start"), async () => {
  let started = await post("/api/setup/start");
  if (started.estimate) started = await confirmEstimate(started.estimate);
  if (started) location.assign(started.url);
}));

for (const id of ["practice", "practice-knowledge"]) {
  $(id).addEventListener("click", () => busy($(id), async () => {
    location.assign((await api(`/api/setup/${id}`, {})).url);
  }));
}

load(storedState() ?? newState());
const asked = new URLSearchParams(location.search);
if (asked.has("run")) {
  history.replaceState(null, "", "/");
  busy($("open"), () => openSetup({ run: asked.get("run"), unreached: asked.has("unreached") }));
}
