// The list of bots and a bot's page.
"use strict";

const { el, api, busy, dialog } = App;

const removeSaved = (one) => dialog({
  title: tr("Remove “{name}”?", one),
  body: el("p", {}, tr("Its name and its key are forgotten. Results and saved set-ups stay.")),
  action: tr("Remove"),
  danger: true,
  submit: () => api(`/api/saved/${one.id}`, undefined, "DELETE"),
});
const ACTIONS = { key: (one) => Saved.askForKeys([one.key], one.known), rename: Saved.rename, remove: removeSaved };

for (const button of document.querySelectorAll("[data-do]")) {
  button.addEventListener("click", () => busy(button, async () => {
    await Saved.load();
    if (!(await ACTIONS[button.dataset.do](Saved.find(button.parentElement.dataset.saved)))) return;
    if (button.dataset.do === "remove") location.assign("/bots");
    else location.reload();
  }));
}

for (const button of document.querySelectorAll("[data-add]")) {
  button.addEventListener("click", () => busy(button, async () => (await Saved.add(button.dataset.add)) && location.reload()));
}

const again = document.getElementById("again"), progress = document.getElementById("progress");

// Resolves to whether it made a run.
async function follow({ job, notes = [] }) {
  const text = el("span", {}, tr("Starting"));
  progress.replaceChildren(el("p", { class: "notice" }, text, " ", el("a", { href: `/jobs/${job}` }, tr("Watch it live"))),
    ...notes.map((note) => el("p", { class: "notice warn" }, App.withCode(note))));
  let run;
  try {
    await App.finished(job, (state) => {
      ({ run } = state);
      if (state.live?.planned) text.textContent = tr("Checking: {done} of {planned}", state.live);
    });
  } catch (error) {
    if (!(error instanceof App.Failure)) throw error;
    // With no run, the page would look as if nothing had been tried.
    if (!run) progress.replaceChildren(el("p", { class: "notice bad" }, tr("The check could not start, so this page still shows the last one."), " ", App.withCode(error.message)));
  }
  return Boolean(run);
}

const showResult = () => location.assign(`?check=${again.dataset.check}`);

// One after the other, so that neither slows the other.
async function checkAgain(runs) {
  for (const run of runs) if (!(await follow(await api(runApi(run, "/again"), {})))) return;
  showResult();
}

const confirmLoad = () => dialog({
  title: tr("Run the stress test again?"),
  body: el("p", {}, tr("It puts the same load on the bot as last time. Real users may notice it.")),
  action: tr("Start"),
});

again?.addEventListener("click", () => busy(again, async () => {
  if ("load" in again.dataset && !(await confirmLoad())) return;
  await checkAgain([again.dataset.run]);
}));
document.getElementById("all-again")?.addEventListener("click", ({ target }) => busy(again, () => checkAgain(JSON.parse(target.dataset.runs))));
if (again?.dataset.job) busy(again, async () => (await follow(again.dataset)) && showResult());
showLocalTimes(document);
