// What both the list and a run's page can do with a run.
"use strict";

const runApi = (name, rest = "") => `/api/runs/${encodeURIComponent(name)}${rest}`;

const localTime = (time) => new Date(time).toLocaleString(document.documentElement.lang, {
  year: "numeric", month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", hourCycle: "h23",
});

function showLocalTimes(root) {
  for (const time of root.querySelectorAll("time[datetime]")) time.textContent = localTime(time.dateTime);
}

// Resolves to true once it is deleted.
const deleteRun = (name, title) => App.dialog({
  title: tr("Delete this run?"),
  body: [
    App.el("p", {}, App.el("b", {}, title), App.el("br"), App.el("code", { class: "note" }, name)),
    App.el("p", {}, tr("Its folder is deleted, with every conversation, label and report in it. This cannot be undone.")),
  ],
  action: tr("Delete"),
  danger: true,
  submit: async () => Boolean(await App.api(runApi(name), undefined, "DELETE")),
});

// Resolves to the job, or to undefined if the user cancels. A run that stopped at its cap needs a higher one.
function resumeRun(name, { status, budget, spent }) {
  const resume = (caps = {}) => App.api(runApi(name, "/resume"), { budget: caps });
  if (status !== "budget") return resume();
  const labels = { usd: tr("Cap (US dollars)"), tokens: tr("Cap (tokens)") };
  const units = Object.keys(labels).filter((unit) => budget[unit]);
  const hint = (unit) => tr("Spent so far: {amount}", { amount: unit === "usd" ? App.dollars(spent.usd) : spent.tokens });
  return App.dialog({
    title: tr("Raise the cap"),
    body: units.map((unit) => App.field(labels[unit], App.el("input", { name: unit, value: 2 * budget[unit], inputmode: "decimal" }), hint(unit))),
    action: tr("Resume"),
    submit: (form) => resume(Object.fromEntries(new FormData(form))),
  });
}

// Shows `holder` if the run has conversations that are worth holding again. `onStart` gets the job.
async function offerToHoldAgain(name, holder, onStart) {
  const { el } = App, { lost = 0, unusable = 0, total } = await App.api(runApi(name, "/retries")).catch(() => ({}));
  const kinds = [
    lost && ["lost", trPlural("{n} conversation was lost while the bot was down.", "{n} conversations were lost while the bot was down.", lost)],
    unusable > lost && ["unusable", tr("{n} of {total} conversations failed, looped or repeat another, so a dataset leaves them out.", { n: unusable, total })],
  ].filter(Boolean);
  const options = () => kinds.map(([value, text], place) =>
    el("label", { class: "check" }, el("input", { type: "radio", name: "retry", value, checked: !place }), text));
  async function ask() {
    const started = await App.dialog({
      title: tr("Hold them again"),
      body: [...options(), el("p", { class: "note" }, tr("The same people talk to the bot again. Each new conversation replaces the old one, with its label, and the results say how many were replaced."))],
      action: tr("Start"),
      submit: ({ elements }) => App.api(runApi(name, "/resume"), { retry: [elements.retry.value] }),
    });
    if (started) onStart(started);
  }
  holder.replaceChildren(el("span", {}, kinds.map(([, text]) => text).join(" ")), el("button", { class: "button small", type: "button", onclick: ask }, tr("Hold them again")));
  holder.hidden = !kinds.length;
}
