// Where personas come from: the examples, a model, a spreadsheet, the app's DSL or real logs.
"use strict";

const DOCUMENTS = [".md", ".markdown", ".txt", ".pdf", ".docx"];

function choices(type, name, items, chosen = items[0]?.[0]) {
  const row = ([value, title, note]) =>
    el("label", { class: "choice" }, el("input", { type, name, value, checked: type === "radio" && value === chosen }),
      el("span", {}, el("b", {}, title), el("span", { class: "note" }, note)));
  return el("div", { class: "choices-list" }, items.map(row));
}

function pickFile(accept, take) {
  Object.assign($("file"), { accept, value: "", onchange: () => $("file").files[0] && take($("file").files[0]) });
  $("file").click();
}

// A mistake is shown at the field called `beside`.
async function upload(file, kind, beside, columns = {}) {
  try {
    if (file.size > DATA.largest_upload) {
      throw new App.Failure(tr("This is over the limit of {size} MB.", { size: DATA.largest_upload / 2 ** 20 }));
    }
    return await api(`/api/setup/upload?${new URLSearchParams({ name: file.name, kind, columns: JSON.stringify(columns) })}`, file);
  } catch (error) {
    throw Object.assign(error, { fields: { [beside]: error.message } });
  }
}

// Trying takes only a few personas, and whoever adds many means them all.
function letEveryoneTalk() {
  const count = usesFile() ? state.fileCount : typedPersonas().length;
  if (state.values.purpose !== "try" || count <= MOST_TRIED) return;
  choosePurpose("logs");
  state.values.conversations = state.chosen.conversations ?? String(count);
}

function merge({ personas, inputs, population, dsl, notes }) {
  state.isEdited = true;
  if (dsl) state.values.dsl = dsl;
  Object.assign(state.inputs, inputs);
  Object.assign(state.population, population);
  renderInputs();
  showNotes(notes);
  if (personas?.length) addPersonas(personas);
  letEveryoneTalk();
  render();
}

const fileKinds = () => [
  ["personas", tr("A spreadsheet of personas"), tr("Excel or CSV, with a row for each person and a column called description.")],
  ["population", tr("A table of attributes"), tr("Excel or CSV, such as age and region. Each conversation gets one row. A column called weight says how often.")],
  ["questions", tr("A question sheet"), tr("Excel or CSV, with a question and its expected answer in each row.")],
  ["dsl", tr("The app's DSL file"), tr("In Dify, choose Export DSL. You get a persona for each branch of the app.")],
  ["logs", tr("Real logs"), tr("Conversations that real users had, to replay or to write personas from.")],
];

async function askForKind(file, guess) {
  const kind = await dialog({
    title: tr("What is in {file}?", { file: file.name }),
    body: [choices("radio", "kind", fileKinds().filter(([name]) => name !== "dsl"), guess)],
    action: tr("Continue"),
    submit: (form) => form.elements.kind.value,
  });
  if (kind) takeFile(file, kind);
}

function takeFile(file, kind = "") {
  if (kind === "questions") return takeSheet(file);
  return busy($("from-file"), async () => {
    const found = await upload(file, kind, "sources");
    if (found.guess) return void askForKind(file, found.guess);
    if (found.form) return void replaceForm(found.form);
    if (found.columns) return void askForColumns(file, found.columns);
    if (found.logs) return void useLogs(found);
    if (found.population_file) state.values.population_file = found.population_file;
    if (found.persona_file) {
      Object.assign(state.values, { persona_file: found.persona_file, replay: "", all_scripted: found.all_scripted ? "yes" : "" });
      state.fileCount = found.count;
    }
    return merge(found);
  });
}

// For a log whose headers are not known. Each choice shows a cell from under its header.
async function askForColumns(file, { examples, known, problem }) {
  const choice = (name, label, ...more) => field(label, el("select", { name }, el("option", { value: "" }, tr("No such column")), more,
    examples.map(([header, cell]) => el("option", { value: header, selected: known[name] === header }, cell ? `${header} — ${cell}` : header))));
  const shapes = {
    turn: el("div", { class: "shape" }, choice("query", tr("The user's message")), choice("answer", tr("The bot's reply"))),
    message: el("div", { class: "shape" }, choice("content", tr("The message")), choice("role", tr("Who wrote it")),
      field(tr("What that column says for the user"), el("input", { name: "user_role" }), tr("Not needed if it says user. Any other value is then the bot."))),
  };
  const shape = el("select", { onchange: showShape }, el("option", { value: "turn" }, tr("A message and its reply")),
    el("option", { value: "message", selected: Boolean(known.role && !known.query) }, tr("One message")));
  function showShape() {
    for (const [name, part] of Object.entries(shapes)) part.hidden = name !== shape.value;
  }
  showShape();
  const found = await dialog({
    title: tr("Which column is which?"),
    body: [el("p", { class: "note" }, App.withCode(problem)), field(tr("Each row holds"), shape), ...Object.values(shapes),
      choice("conversation_id", tr("The conversation's id"), el("option", { value: "file" }, tr("None: each file is one person's chat"))),
      choice("created_at", tr("The time"))],
    action: tr("Continue"),
    async submit(form) {
      const chosen = [...form.elements].filter((control) => control.name && control.value.trim() && !control.closest("[hidden]"));
      const columns = Object.fromEntries(chosen.map(({ name, value }) => [name, value]));
      const read = await upload(file, "logs", "", columns).catch(({ message }) => ({ columns: { problem: message } }));
      if (read.columns) throw new App.Failure(read.columns.problem);
      state.values.log_columns = JSON.stringify(columns);
      return read;
    },
  });
  if (found) useLogs(found);
}

async function useLogs({ logs, count }) {
  const use = await dialog({
    title: trPlural("{n} conversation was found", "{n} conversations were found", count),
    body: [choices("radio", "use", [
      ["replay", tr("Replay them"), tr("Sends what the real users wrote, word for word. It needs no model.")],
      ["write", tr("Have personas written from them"), tr("The model reads the logs, and describes people like these.")],
    ])],
    action: tr("Continue"),
    submit: (form) => form.elements.use.value,
  });
  if (use === "write") return writePersonas(logs);
  if (use) {
    Object.assign(state.values, { replay: logs, persona_file: "" });
    Object.assign(state, { fileCount: count, isEdited: true });
    letEveryoneTalk();
  }
  return render();
}

async function writePersonas(logs = "") {
  const hasSource = logs || (state.values.dsl && !isPractice());
  const brief = el("textarea", { name: "brief", rows: 3, placeholder: tr("For example: People who shop at a convenience store") });
  const modelErrors = await dialog({
    title: tr("Have personas written"),
    body: [
      field(tr("Who are they?"), brief, hasSource && tr("Optional. The model also reads the file that you added.")),
      field(tr("How many"), el("input", { name: "count", value: 10, inputmode: "numeric" }), hasSource && !logs && tr("More are written if the app has more branches.")),
      logs && el("p", { class: "notice warn" }, tr("Real users' messages will go to the model {model}. Keys, passwords, e-mail addresses and phone and card numbers are masked first. Names and street addresses are not.", { model: state.values.model_name })),
    ],
    action: tr("Write"),
    async submit(form) {
      let job;
      try {
        ({ job } = await post("/api/setup/write", () => ({ form: formData(), brief: brief.value, count: form.elements.count.value, logs })));
      } catch (error) {
        if (error.fields && !error.fields.brief && !error.fields.count) return error.fields;
        throw error;
      }
      const written = await App.finished(job, () => form.isConnected).finally(() => form.isConnected || api(`/api/jobs/${job}/stop`, {}));
      if (logs) state.values.reference = logs;
      merge(written);
      return {};
    },
  });
  App.showErrors(setup, modelErrors ?? {});
}

$("write-personas").addEventListener("click", () => writePersonas());

$("pick-examples").addEventListener("click", async () => {
  const picked = await dialog({
    title: tr("Pick examples"),
    body: [choices("checkbox", "example", DATA.examples.map(({ name, description }, place) => [place, name, description]))],
    action: tr("Add"),
    submit: (form) => new FormData(form).getAll("example"),
  });
  if (picked?.length) merge({ personas: picked.map((place) => ({ ...DATA.examples[place] })) });
});

$("from-file").addEventListener("click", () => dialog({
  title: tr("From a file"),
  body: [choices("radio", "kind", fileKinds())],
  action: tr("Choose a file"),
  submit({ elements: { kind: { value } } }) {
    // The page behind a dialog cannot be clicked, so the dialog closes first.
    setTimeout(() => pickFile(value === "dsl" ? ".yml,.yaml,.ifpkg,.json" : "", (file) => takeFile(file, value)));
  },
}));

// Anywhere on the page, since a browser would leave the page to show the file.
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    $("people").classList.toggle("dropping", type === "dragover");
    if (type !== "drop" || document.querySelector("dialog")) return;
    const files = [...event.dataTransfer.files];
    if (files.every(({ name }) => DOCUMENTS.some((suffix) => name.toLowerCase().endsWith(suffix)))) writeQuestions(files);
    else if (files.length > 1) toast(tr("Drop one file at a time. Only documents can come together."));
    else takeFile(files[0]);
  });
}
