// The card of the persona model.
"use strict";

let modelAnswered = false;

renderers.push(() => {
  const provider = DATA.providers[state.values.provider];
  const isStandIn = state.values.provider === "stand-in";
  $("provider").querySelector("[value=stand-in]").hidden = !isPractice();
  $("model_url").placeholder = provider.example_url;
  $("test-model").hidden = isStandIn;
  showField("model_url", provider.shows_url);
  showField("model_name", !isStandIn);
  showField("model_key", !isStandIn);
  const status = $("model-status");
  if (isStandIn) status.replaceChildren(tr("The stand-in is no real model. It picks from fixed lines, whatever you describe."));
  else if (modelAnswered) status.replaceChildren(el("span", { class: "good" }, `✓ ${tr("The model answered.")}`));
  else if (!needsModel() && state.values.review && "review" in DATA.defaults[state.values.purpose]) status.replaceChildren(tr("Only the review needs it. Without a model, nothing reads the replies."));
  else if (!needsModel()) status.replaceChildren(tr("Not needed now: these personas follow scripts."));
  else status.replaceChildren();
});

$("provider").addEventListener("change", () => {
  // One provider's key must not reach another.
  $("model_key").value = "";
  knownKeys.model = undefined;
  Object.assign(state.values, providerValues($("provider").value));
  App.clearErrors($("provider").closest("section"));
  render();
});

$("provider").closest("section").addEventListener("input", () => (modelAnswered = false));
$("model_key").addEventListener("change", () => syncKeys().catch(({ fields }) => fields && App.showErrors(setup, fields, false)));

// The prices that came with the provider are those of its usual model.
$("model_name").addEventListener("change", () => {
  const usual = providerValues(state.values.provider);
  if (state.values.model_name === usual.model_name || state.values.price_input !== usual.price_input) return;
  Object.assign(state.values, { price_input: "", price_output: "" });
  render();
});

$("test-model").addEventListener("click", () => busy($("test-model"), async () => {
  modelAnswered = false;
  await post("/api/setup/model");
  modelAnswered = true;
  render();
}));
