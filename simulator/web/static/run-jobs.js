// The dialogs that start a judge or a retest, and the progress of a judge.
"use strict";

const draftOf = (name) => JSON.parse(sessionStorage.getItem(`${name} ${RUN.name}`)) ?? {};
const keepDraft = (name, draft) => sessionStorage.setItem(`${name} ${RUN.name}`, JSON.stringify(draft));

async function retest(chosen) {
  await Saved.load();
  const { el } = App, findings = [...new Map(RUN.findings.map((finding) => [finding.id, finding])).values()];
  if (chosen) findings.sort((one, other) => chosen.includes(other.id) - chosen.includes(one.id));
  const dsl = el("input", { type: "file", name: "dsl", accept: ".yml,.yaml,.ifpkg,.json" });
  const where = RUN.practice
    ? App.checkbox("fixed", tr("Use the practice bot with its bugs fixed"))
    : Saved.picker("bot", tr("The same bot"), tr("For the same bot, publish your fix in Dify first."));
  return App.dialog({
    title: tr("Retest the findings"),
    body: [
      el("p", { class: "note" }, tr("The same people send the same words again, as a new run. It shows which findings are fixed.")),
      el("fieldset", { "data-field": "findings" }, el("legend", {}, tr("Findings")), el("div", { class: "scrolls" },
        el("fieldset", {}, findings.map(({ id, title }) => choice("checkbox", "finding", id, !chosen || chosen.includes(id), App.withCode(title)))))),
      where,
      RUN.has_dsl && RUN.dsl_is_gone && !RUN.practice && el("p", { class: "notice warn" }, tr("The run's DSL file is gone. Without a new one, the retest cannot tell whether a dead branch is fixed.")),
      RUN.has_dsl && !RUN.practice && App.field(tr("The app's new DSL file (optional)"), dsl, tr("If you changed the flow, export it from Dify again.")),
    ],
    action: tr("Start the retest"),
    async submit(form) {
      const values = new FormData(form), ids = values.getAll("finding");
      if (!ids.length) throw new App.Failure("", { fields: { findings: tr("Choose at least one finding.") } });
      const body = { findings: ids, bot: values.get("bot") ?? "", fixed_practice_bot: values.has("fixed") };
      const [file] = dsl.files;
      if (file) body.dsl = (await App.api(`/api/setup/upload?${new URLSearchParams({ name: file.name, kind: "dsl" })}`, file)).dsl;
      location.assign((await App.api(runApi(RUN.name, "/retest"), body)).url);
    },
  });
}

function capFields(draft) {
  const { budget, spent } = RUN, labels = { usd: tr("Cap (US dollars)"), tokens: tr("Cap (tokens)") };
  return Object.keys(labels).filter((unit) => unit === "tokens" || budget[unit]).map((unit) => App.field(labels[unit],
    App.el("input", { name: unit, value: draft[unit] ?? budget[unit], inputmode: "decimal", placeholder: tr("No cap") }),
    tr("For the whole run, which has spent {amount} so far.", { amount: unit === "usd" ? App.dollars(spent.usd) : spent.tokens })));
}

async function judge() {
  await Saved.load();
  const { el } = App, { values: draft = {}, criteria: drafted } = draftOf("judge");
  const rows = el("fieldset", {}), calls = el("p", { class: "note", role: "status" });
  const addRow = ([name, text]) => rows.appendChild(App.field(tr("Criterion {n}", { n: rows.children.length + 1 }),
    el("textarea", { name: `criterion-${rows.children.length}`, rows: 2, "data-name": name, placeholder: tr("For example: The bot answers politely and to the point.") }, text)));
  (drafted ?? (RUN.judge.criteria.length ? RUN.judge.criteria : [["", ""]])).forEach(addRow);
  const add = el("button", { class: "button small add", type: "button", onclick: () => addRow(["", ""]).querySelector("textarea").focus() }, tr("Add a criterion"));
  const own = RUN.judge.model && tr("This run's model ({name})", { name: RUN.judge.model }), model = Saved.picker("model", own, null, draft.model);
  const read = (form) => ({
    values: Object.fromEntries(new FormData(form)),
    criteria: [...rows.querySelectorAll("textarea")].map(({ dataset, value }) => [dataset.name, value]),
  });
  function adapt(form) {
    const { values, criteria } = read(form), isJudge = values.task === "judge";
    rows.hidden = add.hidden = !isJudge;
    const each = isJudge ? Math.max(criteria.filter(([, text]) => text.trim()).length, 1) : 1;
    calls.textContent = tr("This sends {conversations} conversations to the model, in about {calls} calls. An answer that you already have is not paid for again.",
      { conversations: RUN.judge.conversations, calls: each * RUN.judge.conversations });
  }
  return App.dialog({
    title: tr("Judge with a model"),
    body: [
      el("fieldset", { "aria-label": tr("What the model does") },
        choice("radio", "task", "judge", draft.task !== "review", tr("Judge by my criteria"), tr("Each conversation passes or fails each criterion.")),
        choice("radio", "task", "review", draft.task === "review", tr("Look for problems"), tr("The model notes what went wrong, and adds it to the findings."))),
      rows, add, model, ...capFields(draft), calls,
    ],
    action: tr("Start"),
    onOpen(form) {
      adapt(form);
      for (const name of ["input", "change"]) form.addEventListener(name, () => (adapt(form), keepDraft("judge", read(form))));
    },
    async submit(form) {
      const body = read(form), { job } = await App.api(runApi(RUN.name, `/${body.values.task}`), body);
      followJob({ id: job, kind: body.values.task });
    },
  });
}

async function followJob({ id, kind }) {
  const bar = byId("job").querySelector("progress");
  sessionStorage.setItem(`job ${RUN.name}`, id);
  byId("job").hidden = false;
  byId("job-result").replaceChildren();
  byId("job-text").textContent = tr("Starting");
  byId("stop-job").onclick = () => App.busy(byId("stop-job"), () => App.api(`/api/jobs/${id}/stop`, {}));
  let isOver = false;
  try {
    await App.finished(id, ({ status, live }) => {
      isOver = !["running", "stopping"].includes(status);
      if (!live?.planned) return;
      Object.assign(bar, { max: live.planned, value: live.done });
      byId("job-text").textContent = kind === "judge" ? tr("Judging: {done} of {planned}", live) : tr("Reading: {done} of {planned}", live);
    });
  } catch (error) {
    if (!(error instanceof App.Failure)) throw error;
    if (!isOver) {
      byId("job-text").replaceChildren(...App.withCode(error.message));
      setTimeout(followJob, 3000, { id, kind });
      return;
    }
  }
  // A reload would cut off a note that is being typed.
  while (document.activeElement.matches(".labelling input") || document.querySelector("dialog")) await new Promise((wake) => setTimeout(wake, 300));
  await saving;
  location.reload();
}

// Once, after the reload that followed the job.
async function showOutcome({ id, kind }) {
  const { status, result, error } = await App.api(`/api/jobs/${id}`), { el } = App;
  const notice = (tone, ...parts) => el("p", { class: `notice ${tone}` }, ...parts);
  sessionStorage.removeItem(`job ${RUN.name}`);
  if (status === "done") {
    keepDraft("judge", {});
    const link = el("a", { href: kind === "judge" ? "#judged" : "#findings" }, tr("See the result"));
    byId("job-result").append(notice("", tr("The model has read the conversations."), " ", link), ...result.map((text) => notice("warn", App.withCode(text))));
  } else {
    const again = tr("What was answered is kept. Press Judge with a model to go on.");
    byId("job-result").append(error ? notice("bad", App.withCode(error)) : notice("warn", again));
  }
}

byId("judge")?.addEventListener("click", judge);
byId("retest-all")?.addEventListener("click", () => retest());
if (RUN.job && RUN.busy) followJob(RUN.job);
else if (RUN.job && (RUN.job.failed || sessionStorage.getItem(`job ${RUN.name}`) === RUN.job.id)) showOutcome(RUN.job);
