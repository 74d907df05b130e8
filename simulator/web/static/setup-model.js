// The card of the persona model.
"use strict";

let modelAnswered = false;

renderers.push(() => {
  const provider = DATA.providers[state.values.provider];
  const isStandIn = state.values.provider === "stand-in";
  $("provider").querySelector("[value=stand-in]").hidden = !isPractice();
  $("model_url").placeholder = provider.example_url;
  $("test-model").hidden = isStandIn;
  // Azure lists models, but takes the name of a deployment.
  $("list-models").hidden = isStandIn || state.values.provider === "azure";
  showField("model_url", provider.shows_url);
  showField("model_name", !isStandIn);
  showField("model_key", !isStandIn);
  const status = $("model-status");
  if (isStandIn) status.replaceChildren(tr("The stand-in is no real model. It picks from fixed lines, whatever you describe."));
  else if (modelAnswered) status.replaceChildren(el("span", { class: "good" }, `✓ ${tr("The model answered.")}`));
  else if (!needsModel() && (hasQuestions() || state.values.purpose === "answers")) status.replaceChildren(tr("Optional. It writes questions, and grades the answers that a rule cannot."));
  else if (!needsModel() && state.values.review && "review" in DATA.defaults[state.values.purpose]) status.replaceChildren(tr("Only the review needs it. Without a model, nothing reads the replies."));
  else if (!needsModel()) status.replaceChildren(tr("Not needed now: these personas follow scripts."));
  else status.replaceChildren();
});

$("provider").addEventListener("change", () => {
  // One provider's key must not reach another.
  clearKey("model");
  Object.assign(state.values, providerValues($("provider").value));
  App.clearErrors($("provider").closest("section"));
  render();
});

$("provider").closest("section").addEventListener("input", () => (modelAnswered = false));
$("provider").closest("section").addEventListener("change", () => syncKeys().catch(({ fields }) => fields && App.showErrors(setup, fields, false)));

// A price belongs to one model. The user may then correct it.
$("model_name").addEventListener("change", async () => {
  const { values } = state, name = values.model_name;
  Object.assign(values, priceValues());
  render();
  const { price } = await api("/api/setup/price", { values }).catch(() => ({}));
  if (values.model_name !== name || values.price_input || values.price_output) return;
  Object.assign(values, priceValues(price));
  render();
});

// Only on a click, since a key may be pasted before its provider is chosen.
$("list-models").addEventListener("click", () => busy($("list-models"), async () => {
  const models = await post("/api/setup/models");
  const label = ({ name, price }) => (price ? `${name}  ($${price.input} / $${price.output})` : name);
  const list = el("select", { size: 12, class: "long" },
    models.map((model) => el("option", { selected: model.name === state.values.model_name }, label(model))));
  const chosen = await dialog({
    title: tr("Choose a model"),
    body: [field(tr("The provider's models"), list, tr("Choose one for chat. List prices are US dollars for a million tokens, in / out."))],
    action: tr("Continue"),
    submit: () => models[list.selectedIndex] ?? false,
  });
  if (!chosen) return;
  Object.assign(state.values, { model_name: chosen.name, ...priceValues(chosen.price) });
  modelAnswered = false;
  render();
}));

$("test-model").addEventListener("click", () => busy($("test-model"), async () => {
  modelAnswered = false;
  await post("/api/setup/model");
  modelAnswered = true;
  await syncKeys();
}));
