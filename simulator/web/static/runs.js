// The list of runs. Trends take time, so they are asked for one by one, and only for the rows in view.
"use strict";

const REFRESH_MS = 3000;
const runList = document.getElementById("runs");
const rowsInView = new Set();
const rowWatcher = new IntersectionObserver((changes) => {
  for (const { target, isIntersecting } of changes) rowsInView[isIntersecting ? "add" : "delete"](target);
  completeRows();
});

async function refreshRow(row) {
  rowsInView.delete(row);
  try {
    const { html } = await App.api(runApi(row.dataset.run, "/entry"));
    if (html === row.shownHtml) return;
    // The server's template has escaped every text.
    const fresh = Object.assign(document.createElement("template"), { innerHTML: html }).content.firstElementChild;
    const hadFocus = row.contains(document.activeElement);
    fresh.shownHtml = html;
    showLocalTimes(fresh);
    rowWatcher.unobserve(row);
    row.replaceWith(fresh);
    if (hadFocus) fresh.querySelector("a, button")?.focus();
  } catch (error) {
    if (!(error instanceof App.Failure)) throw error;
    if (error.status === 404) row.remove();
    else if ("pending" in row.dataset) row.querySelector(".trend").replaceChildren(App.el("span", { class: "note" }, App.withCode(error.message)));
  }
}

let isCompleting = false;
async function completeRows() {
  if (isCompleting) return;
  isCompleting = true;
  while (rowsInView.size) await refreshRow([...rowsInView][0]);
  isCompleting = false;
}

async function followLiveRows() {
  if (!document.hidden) for (const row of runList.querySelectorAll("[data-live]")) await refreshRow(row);
  if (runList.querySelector("[data-live]")) setTimeout(followLiveRows, REFRESH_MS);
}

runList?.addEventListener("click", ({ target }) => {
  const button = target.closest("button"), { run, title } = target.closest(".run")?.dataset ?? {};
  if (button?.matches("[data-delete]")) deleteRun(run, title).then((deleted) => deleted && location.reload());
  if (button?.matches("[data-resume]")) {
    App.busy(button, async () => {
      const started = await resumeRun(run, JSON.parse(button.dataset.resume));
      if (started) location.assign(started.url);
    });
  }
});

showLocalTimes(document);
if (runList) {
  for (const row of runList.querySelectorAll("[data-pending]")) rowWatcher.observe(row);
  setTimeout(followLiveRows, REFRESH_MS);
}
