// The form's keys, and the saved bots and models that they stand for.
"use strict";

const KEY_OWNERS = ["bot", "bot2", "model"];
const knownKeys = {};
// By owner: the id of the saved one that its fields describe, and of one whose key was lacking.
const savedIds = {}, lackedKey = {};
let savedBefore = [];

// Hands typed keys to the server, which answers with their variables.
async function sendKeys() {
  const typed = Object.fromEntries(KEY_OWNERS.map((owner) => [owner, $(`${owner}_key`).value]));
  const asked = state;
  const before = { ...state.values };
  const answer = await api("/api/setup/keys", { values: before, typed, base: state.base, pasted_at: (state.pastedAt ??= {}), shown: savedIds });
  const isChanged = (owner) => (answer[owner].saved ? !Saved.find(answer[owner].saved) : savedIds[owner]);
  if (KEY_OWNERS.some(isChanged)) await Saved.load();
  for (const owner of KEY_OWNERS) {
    const isCurrent = asked === state && ["url", "key"].every((part) => before[`${owner}_${part}`] === state.values[`${owner}_${part}`]);
    if (!isCurrent) continue;
    const { variable, known, pasted_at, saved } = answer[owner];
    state.values[`${owner}_key`] = variable;
    state.pastedAt[owner] = pasted_at ?? undefined;
    [knownKeys[owner], savedIds[owner]] = [known, saved];
    if (saved && !known) lackedKey[owner] = saved;
  }
  render();
}

// One at a time, so that an older answer never replaces a newer one.
let keysSent = Saved.load().then(({ saved }) => (savedBefore = saved.map(({ id }) => id)), (error) => toast(error.message));
const syncKeys = () => (keysSent = keysSent.then(sendKeys, sendKeys));

function clearKey(owner) {
  $(`${owner}_key`).value = "";
  for (const holder of [knownKeys, savedIds, lackedKey]) delete holder[owner];
}

// Fills the owner's fields from a saved one, or empties them.
function pickSaved(owner, one) {
  clearKey(owner);
  delete state.pastedAt?.[owner];
  savedIds[owner] = one?.id;
  App.clearErrors($(`${owner}_key`).closest("section"));
  if (owner === "model") {
    Object.assign(state.values, one?.values ?? providerValues("openai"));
    return syncKeys();
  }
  const { bot_kind = state.values.bot_kind, bot_url = state.values[`${owner}_url`], bot_key = "", bot_model = "" } = one?.values ?? {};
  if (bot_kind !== state.values.bot_kind) {
    setup.elements.bot_kind.value = bot_kind;
    for (const name of ["input", "change"]) setup.elements.bot_kind.dispatchEvent(new Event(name, { bubbles: true }));
  }
  Object.assign(state.values, { [`${owner}_url`]: bot_url, [`${owner}_key`]: bot_key, [`${owner}_model`]: bot_model });
  delete state.apps[owner];
  render();
  return connect(owner);
}

function savedActions(owner) {
  const one = Saved.find(savedIds[owner]), lacking = Saved.find(lackedKey[owner]);
  const button = (label, work) => el("button", { class: "button small quiet", type: "button", onclick: ({ target }) => busy(target, work) }, label);
  async function giveKey() {
    if (await Saved.askForKeys([one.key], one.known)) await pickSaved(owner, one);
  }
  async function handOver() {
    await api("/api/keys", { keys: [{ ...lacking.key, same_as: state.values[`${owner}_key`].slice(2, -1) }] });
    await api(`/api/saved/${one.id}`, undefined, "DELETE");
    await Saved.load();
    await pickSaved(owner, lacking);
  }
  if (!one) return [];
  const mayBeSame = lacking?.url === one.url && !lacking.known && knownKeys[owner] && !savedBefore.includes(one.id);
  return [
    button(tr("Rename"), () => Saved.rename(one).then(render)),
    one.key && button(knownKeys[owner] ? tr("Replace the key") : tr("Enter the key"), giveKey),
    mayBeSame && button(tr("It is “{name}”, with a new key", lacking), handOver),
  ].filter(Boolean);
}

const shownSaved = {};
renderers.push(() => {
  for (const owner of KEY_OWNERS) {
    const usual = owner === "model" ? (DATA.providers[state.values.provider].needs_key ? "" : tr("If it needs one")) : "app-…";
    const again = state.values[`${owner}_key`] && knownKeys[owner] === false;
    $(`${owner}_key`).placeholder = again ? tr("Paste it again") : knownKeys[owner] ? tr("Entered (hidden)") : usual;

    // The two versions of a comparison are of one kind.
    const listed = Saved.pickable(owner === "model" ? owner : "bot").filter((one) => owner !== "bot2" || one.values.bot_kind === state.values.bot_kind);
    const chosen = owner !== "model" && state.values.bot_kind === "practice" ? null : savedIds[owner];
    const select = $(`${owner}-saved`), shown = JSON.stringify([listed, chosen, knownKeys[owner], lackedKey[owner]]);
    if (shown === shownSaved[owner]) continue;
    shownSaved[owner] = shown;
    select.parentElement.hidden = !listed.length;
    select.replaceChildren(el("option", { value: "" }, owner === "model" ? tr("Another model") : tr("Another bot")),
      ...listed.map(({ id, name }) => el("option", { value: id, selected: id === chosen }, name)));
    select.nextElementSibling.replaceChildren(...(chosen ? savedActions(owner) : []));
  }
});

// A bot's page links here with its id.
addEventListener("DOMContentLoaded", async () => {
  const id = new URLSearchParams(location.search).get("bot");
  if (!id) return;
  history.replaceState(null, "", "/");
  await keysSent;
  pickSaved("bot", Saved.find(id));
});

for (const owner of KEY_OWNERS) {
  $(`${owner}-saved`).addEventListener("input", (event) => event.stopPropagation());
  $(`${owner}-saved`).addEventListener("change", (event) => {
    event.stopPropagation();
    pickSaved(owner, Saved.find(event.target.value));
  });
}
