// The questions, edited in place: from a sheet, from documents, or typed. And the ways to ask them.
"use strict";

let shownQuestions = ROWS_AT_A_TIME;

const blankQuestion = () => ({ ask: "", answer: "", source: "", topic: "", attributes: "", remark: "" });
const typedQuestions = () => state.questions.filter(({ ask, answer }) => (ask + answer).trim());
const hasQuestions = () => !state.values.replay && Boolean(state.values.question_file || typedQuestions().length);
const waysToAsk = () => (state.values.ask_forms || "as_written").split(",");

function questionRow(question, place) {
  const number = { n: place + 1 };
  const cell = (key, attributes) => {
    const control = el("textarea", { rows: 1, ...attributes, oninput: () => (question[key] = control.value) });
    control.value = question[key];
    return el("div", { class: "field" }, control);
  };
  const remove = () => {
    state.questions.splice(place, 1);
    changeQuestions();
    $("add-question").focus();
  };
  const attributes = Object.entries(JSON.parse(question.attributes || "{}")).map(([name, value]) => `${name}: ${value}`);
  const note = [question.topic, question.source, ...attributes, question.remark].filter(Boolean).join(" · ");
  return el("div", { class: "question-row" },
    cell("ask", { name: `question-${place}`, "aria-label": tr("Question {n}", number) }),
    cell("answer", { "aria-label": tr("Expected answer {n}", number), placeholder: tr("Not checked") }),
    el("button", { class: "button quiet small", type: "button", "aria-label": tr("Remove question {n}", number), onclick: remove }, "✕"),
    note && el("p", { class: "note" }, note));
}

function renderQuestions() {
  const showMore = () => {
    shownQuestions += ROWS_AT_A_TIME;
    renderQuestions();
  };
  const rows = state.questions.slice(0, shownQuestions).map(questionRow);
  if (rows.length) rows.unshift(el("div", { class: "question-row head" }, el("span", {}, tr("Question")), el("span", {}, tr("Expected answer, or “none”"))));
  if (state.questions.length > shownQuestions) rows.push(el("button", { class: "button", type: "button", onclick: showMore }, tr("Show more")));
  $("questions").replaceChildren(...rows);
}

function changeQuestions() {
  state.isEdited = true;
  renderQuestions();
  render();
}

// Whoever adds questions means to ask them all.
function askThemAll() {
  choosePurpose(["try", "logs", "problems"].includes(state.values.purpose) ? "answers" : state.values.purpose);
  changeQuestions();
}

// A row takes the place of one with the same question, so a corrected sheet can be dropped again.
function addQuestions(rows) {
  const asked = new Set(rows.map(({ ask }) => ask));
  Object.assign(state.values, { question_file: "", replay: "" });
  state.questions = [...typedQuestions().filter(({ ask }) => !asked.has(ask)), ...rows];
  askThemAll();
}

async function useSheet(path) {
  const { rows } = await api("/api/setup/sheet", { form: formData(), path });
  if (rows) return addQuestions(rows);
  Object.assign(state.values, { question_file: path, replay: "" });
  showNotes([tr("This sheet is too long to edit here. It is used as it is.")]);
  return askThemAll();
}

function takeSheet(file) {
  return busy($("from-sheet"), async () => {
    try {
      await useSheet((await upload(file, "input", "questions")).path);
    } catch (error) {
      if (error.fields && $("question-sources").hidden) error.fields = { sources: error.message };
      throw error;
    }
  });
}

async function writeQuestions(dropped = []) {
  const picker = el("input", { type: "file", name: "documents", multiple: true, accept: DOCUMENTS.join(",") });
  const transfer = new DataTransfer();
  for (const file of dropped) transfer.items.add(file);
  picker.files = transfer.files;
  const hasKnowledge = !dropped.length && (isPractice() || state.values.bot_kind === "dify");
  const knowledge = isPractice() && hasKnowledge ? DATA.practice_knowledge : "";
  const progress = el("p", { class: "note", role: "status" });
  const elsewhere = await dialog({
    title: tr("Have questions written"),
    body: [
      field(tr("Documents"), picker, tr("Markdown, text, PDF or Word.")),
      hasKnowledge && field(tr("Or the name of a Dify knowledge base"), el("input", { name: "knowledge", value: knowledge, autocomplete: "off" })),
      hasKnowledge && !isPractice() && field(tr("Its key"), el("input", { name: "knowledge_key", type: "password", placeholder: "dataset-…", autocomplete: "one-time-code" }),
        tr("In Dify, choose Knowledge, then Service API. It is used only to read.")),
      field(tr("Number of questions"), el("input", { name: "count", value: 30, inputmode: "numeric" })),
      el("p", { class: "notice warn" }, tr("The text of the documents will go to the model {model}. Read its questions before you run them.", { model: state.values.model_name })),
      progress,
    ],
    action: tr("Write"),
    async submit(form) {
      const documents = [];
      for (const file of picker.files) documents.push((await upload(file, "input", "documents")).path);
      const typed = Object.fromEntries(["count", "knowledge", "knowledge_key"].map((name) => [name, form.elements[name]?.value ?? ""]));
      let job;
      try {
        ({ job } = await post("/api/setup/questions", () => ({ form: formData(), documents, ...typed })));
      } catch (error) {
        if (error.fields && !Object.keys(error.fields).some((name) => name in typed)) return error.fields;
        throw error;
      }
      const follow = ({ live }) => {
        if (live?.planned) progress.textContent = `${live.done} / ${live.planned}`;
        return form.isConnected;
      };
      const written = await App.finished(job, follow).finally(() => form.isConnected || api(`/api/jobs/${job}/stop`, {}));
      await useSheet(written.questions);
      showNotes(written.notes);
      return {};
    },
  });
  App.showErrors(setup, elsewhere ?? {});
}

renderers.push(() => {
  const { purpose, question_file, replay } = state.values;
  const isAlone = purpose === "answers" && !usesFile() && !typedPersonas().length;
  const count = question_file || replay ? 0 : typedQuestions().length;
  for (const part of setup.querySelectorAll("[data-personas]")) part.hidden = isAlone;
  $("personas").hidden = isAlone || usesFile();
  $("asked-title").hidden = !isAlone;
  $("questions").hidden = Boolean(question_file || replay);
  $("question-sources").hidden = !(hasQuestions() || state.questions.length || ["answers", "compare"].includes(purpose));
  $("download-questions").hidden = !count;
  $("clear-questions").hidden = count < 2;
  $("question-count").textContent = count ? trPlural("{n} question", "{n} questions", count) : "";
  $("asking").hidden = !hasQuestions();
  for (const box of $("asking").querySelectorAll("[type=checkbox]")) box.checked = waysToAsk().includes(box.value);
});

// Before the form's own listener, which draws the boxes from the state.
$("asking").querySelector("fieldset").addEventListener("input", ({ currentTarget }) => {
  state.values.ask_forms = [...currentTarget.querySelectorAll(":checked")].map(({ value }) => value).join(",");
});

$("add-question").addEventListener("click", () => busy($("add-question"), async () => {
  if (state.values.question_file) await useSheet(state.values.question_file);
  state.questions = [...typedQuestions(), blankQuestion()];
  shownQuestions = Math.max(shownQuestions, state.questions.length);
  changeQuestions();
  $("questions").lastChild.querySelector("textarea").focus();
}));

$("clear-questions").addEventListener("click", async () => {
  if (!(await dialog({ title: tr("Remove all questions?"), action: tr("Remove all"), danger: true }))) return;
  state.questions = [];
  changeQuestions();
});

$("download-questions").addEventListener("click", () => busy($("download-questions"), async () => {
  const response = await fetch("/api/setup/sheet.xlsx", { method: "POST", body: JSON.stringify({ questions: typedQuestions() }) }).catch(() => null);
  if (!response?.ok) throw new App.Failure(tr("The web app does not answer. Start `doppelsim serve` again. Runs go on without it."));
  const link = el("a", { href: URL.createObjectURL(await response.blob()), download: `${tr("Question sheet")}.xlsx` });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}));

$("from-sheet").addEventListener("click", () => pickFile("", takeSheet));
$("from-documents").addEventListener("click", () => writeQuestions());
