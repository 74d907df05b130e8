// Bots and models by name: picking one, adding one, and the one dialog that takes their keys.
"use strict";

const Saved = (() => {
  const { el, api, dialog, field, checkbox } = App;
  let known = { saved: [], providers: {} };

  const load = async () => (known = await api("/api/saved"));
  const find = (id) => known.saved.find((one) => one.id === id);
  // Other kinds have settings that only their scenario file holds.
  const pickable = (kind) => known.saved.filter((one) => one.kind === kind && !["practice", "http"].includes(one.values.bot_kind));
  const keyInput = (name, more) => el("input", { type: "password", name, autocomplete: "one-time-code", ...more });
  const textInput = (name, more) => el("input", { name, autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...more });
  const keepBox = () => checkbox("keep", tr("Keep keys on this computer, in a .env file that only I can read"));

  function keyRows(key, place) {
    const users = known.saved.filter((one) => one.key?.name === key.name && one.key.url === key.url);
    const name = users.map((one) => one.name).join(", ") || key.owner;
    const label = name ? tr("API key of “{name}”", { name }) : tr("API key");
    // A saved one's hidden name helps nobody. Any other is the user's own word for it.
    const row = field(label, keyInput(`key-${place}`), users.length ? key.url : `${key.url} · ${key.name}`);
    if (key.problem) row.append(el("p", { class: "field-error", role: "alert" }, key.problem));
    const others = users.length ? [] : known.saved.filter((one) => one.known && one.key.url === key.url);
    return [
      row,
      others.length > 0 && field(tr("Or use a saved key"), el("select", { name: `same-${place}` },
        el("option", { value: "" }), others.map((one) => el("option", { value: one.key.name }, one.name)))),
      key.on_computer && !users.some((one) => one.kept) && checkbox(`own-${place}`, tr("Send this computer's {name} to that URL", key)),
    ];
  }

  async function askForKeys(keys, again = false) {
    await load();
    const note = again ? tr("Leave a field empty to keep its key.") : tr("Keys are forgotten when the web app stops, unless you keep them.");
    // By field: the value that the server has doubted. Sent once more, it counts as meant.
    const doubted = {};
    return dialog({
      title: tr("Enter the key"),
      body: [el("p", { class: "note" }, note), ...keys.flatMap(keyRows), keepBox()],
      action: tr("Continue"),
      async submit({ elements }) {
        const given = keys.map(({ name, url }, place) => {
          const { value } = elements[`key-${place}`], anyway = doubted[`key-${place}`] === value;
          return { name, url, value, anyway, use_computers: !!elements[`own-${place}`]?.checked, same_as: elements[`same-${place}`]?.value ?? "" };
        });
        try {
          await api("/api/keys", { keep: elements.keep.checked, keys: given });
        } catch (error) {
          for (const name in error.fields) doubted[name] = elements[name].value;
          throw error;
        }
        await load();
      },
    });
  }

  function botFields() {
    const kind = el("select", { name: "bot_kind" }, el("option", { value: "dify" }, tr("Dify app")), el("option", { value: "openai" }, tr("OpenAI-compatible")));
    const model = field(tr("The bot's model"), textInput("bot_model"));
    (kind.onchange = () => (model.hidden = kind.value !== "openai"))();
    const url = textInput("bot_url", { inputmode: "url", placeholder: "https://api.dify.ai/v1", value: pickable("bot")[0]?.url });
    return [field(tr("Kind of bot"), kind), field(tr("API URL"), url), model,
      field(tr("API key"), keyInput("bot_key"), tr("In Dify, open your app and choose API Access. Both are on that page."))];
  }

  function modelFields() {
    const provider = el("select", { name: "provider" },
      Object.entries(known.providers).map(([value, { label }]) => el("option", { value }, label || tr("Another URL"))));
    const [url, name, key] = [textInput("model_url", { inputmode: "url" }), textInput("model_name"), keyInput("model_key")];
    const fields = [field(tr("Provider"), provider), field(tr("The model's URL"), url), field(tr("Model"), name), field(tr("The model's API key"), key)];
    (provider.onchange = () => {
      const chosen = known.providers[provider.value];
      fields[1].hidden = !chosen.shows_url;
      Object.assign(url, { value: chosen.url, placeholder: chosen.example_url });
      // One provider's key must not reach another.
      Object.assign(key, { value: "", placeholder: chosen.needs_key ? "" : tr("If it needs one") });
      name.value = chosen.model;
    })();
    return fields;
  }

  // Resolves to the new one, once it has answered, or to undefined if the user cancels.
  async function add(kind) {
    await load();
    const name = field(tr("Name (optional)"), textInput("saved_name"));
    return dialog({
      title: kind === "bot" ? tr("Add a bot") : tr("Add a model"),
      body: [...(kind === "bot" ? botFields() : modelFields()), name, keepBox()],
      action: tr("Connect and save"),
      async submit(form) {
        const { [`${kind}_key`]: key, saved_name, keep, ...values } = Object.fromEntries(new FormData(form));
        values[`${kind}_key`] = (await api("/api/setup/keys", { values, typed: { [kind]: key } }))[kind].variable;
        const { price } = kind === "model" ? await api("/api/setup/price", { values }) : {};
        if (price) Object.assign(values, { price_input: String(price.input), price_output: String(price.output) });
        const { saved } = await api(`/api/setup/${kind}`, { values });
        await api(`/api/saved/${saved}`, { name: saved_name.trim() || null, keep: Boolean(keep) });
        await load();
        return find(saved);
      },
    });
  }

  const rename = (one) => dialog({
    title: tr("Rename"),
    body: field(tr("Name"), textInput("saved_name", { value: one.name })),
    action: tr("Save"),
    submit: ({ elements }) => api(`/api/saved/${one.id}`, { name: elements.saved_name.value }).then(load),
  });

  // A list for a dialog. Its value is an id, or "" for `own`: the label of the one that the run used.
  function picker(kind, own, hint, chosen) {
    const select = el("select", { name: kind });
    function fill(value) {
      select.replaceChildren(...(own ? [el("option", { value: "" }, own)] : []), ...pickable(kind).map((one) => el("option", { value: one.id }, one.name)));
      if (!select.length) select.append(el("option", { value: "" }, tr("None is saved yet")));
      if (find(value)) select.value = value;
    }
    const more = el("button", { class: "button", type: "button" }, kind === "bot" ? tr("Add a bot") : tr("Add a model"));
    more.onclick = () => App.busy(more, async () => fill((await add(kind))?.id ?? select.value));
    fill(chosen);
    const made = field(kind === "bot" ? tr("Bot") : tr("Model"), select, hint);
    made.firstChild.after(el("div", { class: "with-button" }, select, more));
    return made;
  }

  return { load, find, pickable, askForKeys, add, rename, picker };
})();
