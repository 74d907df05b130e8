// A run's page: the report's list, with the server as its source, and the page's own buttons.
"use strict";

const SEARCH_DELAY_MS = 150;
const listedGroups = [];
let lastAsked = 0;

async function fromServer(filters, offset) {
  const list = byId("transcript-list"), asked = ++lastAsked;
  const query = new URLSearchParams(filters);
  if (offset) query.set("after", listedGroups.at(-1)[0].conversation);
  list.setAttribute("aria-busy", "true");
  // While someone types, only the last letters are searched for. The list ignores an answer that is out of date.
  if (filters.search && !offset) await new Promise((wake) => setTimeout(wake, SEARCH_DELAY_MS));
  if (asked !== lastAsked) return null;
  try {
    await saving;
    const result = await App.api(runApi(RUN.name, `/transcripts?${query}`));
    if (asked !== lastAsked) return null;
    attachPaths(result.groups, result.paths);
    listedGroups.splice(offset, Infinity, ...result.groups);
    byId("download-found").hidden = !result.found || result.found === result.total;
    return result;
  } catch (error) {
    if (!(error instanceof App.Failure)) throw error;
    if (asked !== lastAsked) return null;
    if (offset) App.toast(error.message);
    else listedGroups.length = 0;
    return { groups: [], more: offset > 0, error: error.message };
  } finally {
    if (asked === lastAsked) list.removeAttribute("aria-busy");
  }
}

new MutationObserver(() => {
  const list = byId("transcript-list");
  [...list.children].forEach((view, place) => {
    if (view.transcripts) return;
    view.transcripts = listedGroups[place];
    showMarks(view);
  });
}).observe(byId("transcript-list"), { childList: true });

function addFindingButtons(item, finding) {
  const { id, target, conversations } = finding;
  item.append(App.el("p", { class: "actions" },
    conversations > 0 && App.el("a", { class: "button small", href: urlOf({ finding: id, target: several ? target : "" }) },
      trPlural("Read the conversation", "Read all {n} conversations", conversations)),
    !RUN.busy && App.el("button", { class: "button small", type: "button", onclick: () => retest([id]) }, tr("Retest"))));
}

async function compareWithAnother() {
  const { el } = App, others = await App.api(runApi(RUN.name, "/others"));
  if (!others.length) return App.toast(tr("There is no other run to compare with. Change the bot, then press Run again."));
  const options = others.map((other, place) => el("option", { value: place }, `${other.title} · ${localTime(other.started)} · ${other.name}`));
  return App.dialog({
    title: tr("Compare with another run"),
    body: App.field(tr("The other run"), el("select", { name: "other" }, options), tr("The earlier of the two is the baseline.")),
    action: tr("Compare"),
    submit({ elements }) {
      const other = others[elements.other.value], names = [RUN.name, other.name].map(encodeURIComponent);
      location.assign(`/runs/${(other.is_later ? names.reverse() : names).join("/compare/")}`);
      // The button spins until the comparison has loaded.
      return new Promise((resolve) => addEventListener("pagehide", resolve));
    },
  });
}

function onPress(id, work) {
  byId(id)?.addEventListener("click", () => App.busy(byId(id), work));
}

onPress("compare", compareWithAnother);
byId("delete")?.addEventListener("click", async () => (await deleteRun(RUN.name, RUN.title)) && location.replace("/runs"));
onPress("resume", async () => {
  const started = await resumeRun(RUN.name, RUN);
  if (started) location.assign(started.url);
});

if (byId("hold-again")) offerToHoldAgain(RUN.name, byId("hold-again"), (started) => location.assign(started.url));

document.querySelectorAll("#findings .finding").forEach((item, place) => addFindingButtons(item, RUN.findings[place]));
byId("clear").after(App.el("button", { class: "button small", type: "button", id: "download-found", "data-download": true, hidden: true }, tr("Download these")));
if (!byId("filters").hidden) {
  // The server reads the texts at the first search. This lets it do so while the reader types.
  byId("filters").elements.search.addEventListener("focus", () => fetch(runApi(RUN.name, "/transcripts?search=a")).catch(() => {}), { once: true });
  startTranscripts(fromServer, labelControls).then(() => RUN.findings.length && fetch(runApi(RUN.name, "/findings")).catch(() => {}));
}
