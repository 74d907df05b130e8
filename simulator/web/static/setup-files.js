// Saving, opening and clearing the set-up.
"use strict";

async function saveAs(form) {
  const { save_name: name, keep } = form.elements;
  const body = () => ({ form: formData(), name: name.value, keep_keys: keep.checked, replace: form.dataset.replaces === name.value });
  const saved = await post("/api/setup/save", body);
  if (saved.exists) {
    form.dataset.replaces = name.value;
    throw new App.Failure("", { fields: { save_name: tr("{file} exists. Press Save again to replace it, comments included.", saved) } });
  }
  Object.assign(state.values, { name: name.value, file: name.value });
  state.isEdited = false;
  render();
  toast(tr("Saved as {file}.", saved));
}

$("save").addEventListener("click", () => busy($("save"), async () => {
  const { name } = await post("/api/setup/save", () => ({ form: formData() }));
  dialog({
    title: tr("Save this set-up"),
    body: [
      field(tr("Name"), el("input", { name: "save_name", value: state.values.file || name, autocomplete: "off" }),
        tr("It becomes a scenario file in {folder}, which the command line runs too. Keys are never in it.", DATA)),
      App.checkbox("keep", tr("Keep keys on this computer, in a .env file that only I can read")),
    ],
    action: tr("Save"),
    submit: saveAs,
  });
}));

// Resolves to whether it was replaced.
async function replaceForm(form) {
  const body = [el("p", {}, tr("What you typed is not saved, and will be lost."))];
  if (state.isEdited && !(await dialog({ title: tr("Replace the form?"), body, action: tr("Replace"), danger: true }))) return false;
  const next = newState(form);
  load({ ...next, chosen: chosenIn(next) });
  return true;
}

// `use` names a field whose offer is taken at once.
async function openSetup({ use, ...what }) {
  const opened = await api("/api/setup/open", what);
  const { provider, model_url, model_name, model_key, price_input, price_output } = state.values;
  // A scenario of scripts has no model. The one that was chosen stays, for personas that are added.
  if (!opened.form.values.provider) Object.assign(opened.form.values, { provider, model_url, model_name, model_key, price_input, price_output });
  if (opened.personas?.length) {
    opened.form.personas = [];
    Object.assign(opened.form.values, { purpose: "logs", concurrency: "5", conversations: String(3 * opened.personas.length) });
  }
  if (!(await replaceForm(opened.form))) return;
  for (const offer of state.offers.filter(({ field }) => field === use)) takeOffer(offer);
  if (what.unreached) merge(opened);
  else showNotes(opened.notes);
}

$("open").addEventListener("click", () => busy($("open"), async () => {
  const saved = await api("/api/setups");
  const elsewhere = ["", tr("Another scenario file…"), saved.length ? "" : tr("Nothing has been saved here yet.")];
  dialog({
    title: tr("Open a set-up"),
    body: [choices("radio", "file", [...saved.map(({ file, saved }) => [file, file.replace(/\.yaml$/, ""), saved]), elsewhere])],
    action: tr("Open"),
    async submit({ elements: { file } }) {
      if (file.value) await openSetup({ file: file.value });
      else setTimeout(() => pickFile(".yaml,.yml,.json", (picked) => takeFile(picked, "scenario")));
    },
  });
}));

$("clear").addEventListener("click", async () => {
  const body = [el("p", {}, tr("What you typed is removed. Saved set-ups and results stay."))];
  if (await dialog({ title: tr("Clear the form?"), body, action: tr("Clear"), danger: true })) load(newState());
});

renderers.push(() => {
  const name = state.values.name || state.values.app_name;
  $("opened").hidden = !(state.base && name);
  const text = tr("“{name}” is open.", { name });
  if ($("opened").textContent !== text) $("opened").textContent = text;
});
