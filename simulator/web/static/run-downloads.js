// The dialog that downloads a run.
"use strict";

const choice = (type, name, value, checked, title, note) => App.el("label", { class: "choice" },
  App.el("input", { type, name, value, checked }), App.el("span", {}, note ? App.el("b", {}, title) : title, note && App.el("span", { class: "note" }, note)));

async function saveFile(path, signal) {
  let response, content;
  try {
    response = await fetch(path, { signal });
    content = await (response.ok ? response.blob() : response.json());
  } catch {
    throw new App.Failure(tr("The web app does not answer. Start `doppelsim serve` again. Runs go on without it."), { cancelled: signal.aborted });
  }
  if (!response.ok) throw new App.Failure(content.error);
  const [name, message] = [response.headers.get("Content-Disposition").split("''")[1], response.headers.get("X-Message")].map(decodeURIComponent);
  const link = App.el("a", { href: URL.createObjectURL(content), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  App.toast(message);
}

async function download() {
  // Labels may have changed what the filters show.
  await saving;
  const filters = new URLSearchParams(new FormData(byId("filters")));
  const { el } = App, { found, total } = await App.api(runApi(RUN.name, `/transcripts?${filters}`)), leaving = new AbortController();
  const filtered = el("label", { class: "check" }, el("input", { type: "checkbox", name: "filtered", checked: true }),
    trPlural("Only the {n} conversation that the filters show, of {total}", "Only the {n} conversations that the filters show, of {total}", found, { total }));
  const clean = App.checkbox("clean", tr("Leave out failed, looping, cut-off and duplicate conversations"));
  const adapt = ({ elements }) => {
    filtered.hidden = elements.kind.value === "report" || found === total;
    clean.hidden = elements.kind.value === "report";
  };
  await App.dialog({
    title: tr("Download"),
    body: [
      el("fieldset", {}, el("legend", {}, tr("File")),
        choice("radio", "kind", "xlsx", true, "Excel", tr("To read and share: every message, your labels and the findings.")),
        choice("radio", "kind", "openai", false, "JSONL", tr("A dataset in OpenAI's chat format, with one conversation on each line.")),
        choice("radio", "kind", "report", false, tr("Report (HTML)"), tr("One file that opens offline. A large run's report has a sample of its conversations."))),
      filtered, clean,
    ],
    action: tr("Download"),
    onOpen(form) {
      adapt(form);
      form.addEventListener("change", ({ target }) => {
        // A dataset is cleaned as `export` cleans it, unless the reader has picked the conversations.
        if (target.name === "kind") form.elements.clean.checked = target.value === "openai" && found === total;
        adapt(form);
      });
    },
    async submit({ elements }) {
      const query = new URLSearchParams(elements.filtered.checked && found !== total ? filters : {});
      if (elements.clean.checked) query.set("clean", "1");
      await saveFile(runApi(RUN.name, `/download/${elements.kind.value}?${query}`), leaving.signal);
    },
  });
  leaving.abort();
}

for (const button of document.querySelectorAll("[data-download]")) button.addEventListener("click", () => App.busy(button, download));
