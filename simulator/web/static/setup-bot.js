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
    adopt(bot, app);
    if (app.saved) await syncKeys();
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

function connectionStatus(bot) {
  const app = state.apps[bot];
  if (app?.waiting) return [el("span", { class: "spinner" }), tr("Connecting…")];
  if (isPractice()) {
    const isFixed = (bot === "bot" && isComparing()) || state.values.practice_app === "expense";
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
