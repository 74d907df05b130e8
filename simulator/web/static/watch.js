// Follows a job: its status, its figures and its buttons.
"use strict";

const POLL_MS = 500;
const IDLE_POLL_MS = 3000;
let latest, offered;

// A shorter outage may be a few failures that came together by chance. An outage explains a wait for the bot.
function stallsOf({ status, live }) {
  const stalls = status === "running" && live && !live.scoring ? live.stalls : [];
  const down = stalls.filter(({ cause, seconds }) => cause === "down" && seconds >= 1);
  return down.length ? down : stalls.filter(({ cause }) => cause !== "down");
}

function stallText({ cause, seconds, target, patience }) {
  const time = App.timespan(seconds), name = WATCH.several && target ? `${target}: ` : "";
  if (cause === "bot") return tr("A request has waited {time} for the bot to finish its reply.", { time });
  if (cause === "model") return tr("The model that plays the personas has not written a message for {time}. It may be slow, busy or failing.", { time });
  return name + tr("The bot has been down for {time}. The run waits up to {limit}, and goes on by itself when the bot is back.", { time, limit: App.timespan(patience) });
}

function statusOf({ status, run, live, verdict }) {
  const [stall] = stallsOf({ status, live });
  if (stall) return [stall.cause === "model" ? tr("Waiting for the model") : tr("Waiting for the bot"), "warn"];
  if (status === "running" && live?.scoring) return [tr("Reading: {done} of {planned}", { done: live.scoring.done, planned: live.scoring.total }), "running"];
  if (status === "running") return [live?.segments ? tr("Running") : tr("Starting"), "running"];
  if (status === "stopping") return [tr("Stopping"), "running"];
  if (status === "failed" || run?.status === "failed") return [tr("Could not finish"), "bad"];
  if (run?.status === "budget") return [tr("Stopped at the cap"), "warn"];
  // Only the verdict can make it green.
  if (run?.status === "finished" && status !== "stopped") return [tr("Finished"), verdict?.tone === "good" ? "good" : ""];
  return status === "done" && !run ? [tr("Finished"), "good"] : [tr("Stopped"), "warn"];
}

function problemOf({ status, run, error }) {
  if (run?.status === "budget") return tr("The run has reached its cap on spending. Resume it with a higher cap to go on.");
  if (status === "lost" && run?.resumable) return `${error} ${tr("Finished conversations are safe. Resume holds the rest.")}`;
  return error || (status === "done" && run?.detail) || "";
}

function setText(element, text) {
  if (element.dataset.text === text) return;
  element.dataset.text = text;
  element.replaceChildren(...App.withCode(text));
}

function setTile(id, value, note = "") {
  setText($(id).querySelector("b"), value);
  setText($(id).querySelector(".note"), note);
}

function drawFigures({ live, run, seconds_left, spent_earlier }, isOver) {
  const { done, planned, requests, errors, spent, duration } = live;
  setTile("done", planned ? `${App.count(done)} / ${App.count(planned)}` : App.count(done), trPlural("{n} request", "{n} requests", requests));
  // The two counts come from different moments, and must not add up to more than the plan.
  setTile("now", App.count(isOver ? 0 : Math.min(live.live, planned ? Math.max(planned - done, 0) : Infinity)));
  const ofModel = live.endings.persona_error ?? 0;
  setTile("failed", App.count(errors + ofModel), [
    errors && tr("{share}% of the requests", { share: ((100 * errors) / requests).toFixed(1) }),
    live.unmeasured_errors && !run?.is_search && tr("{n} in the warm-up", { n: live.unmeasured_errors }),
    ofModel && tr("{n} of the model", { n: ofModel }),
  ].filter(Boolean).join(" · "));
  $("failed").querySelector("b").className = errors + ofModel ? "bad" : "";
  const [usd, tokens] = ["usd", "tokens"].map((unit) => spent[unit] + spent_earlier[unit]);
  const cap = run?.budget.usd ? App.dollars(run.budget.usd) : run?.budget.tokens && tr("{n} tokens", { n: run.budget.tokens });
  const amount = App.dollars(usd);
  const amounts = [tr("{n} tokens", { n: tokens })];
  if (usd > 0 && WATCH.cost === "whole" && !spent.unreported_calls) amounts.unshift(amount);
  else if (usd > 0 && WATCH.cost) amounts.push(tr("{amount} or more", { amount }));
  setTile("spent", amounts[0], [amounts[1], cap && tr("cap {cap}", { cap })].filter(Boolean).join(" · "));
  setText($("left").firstChild, isOver ? tr("Time taken") : run?.is_search ? tr("Left of this step") : tr("Time left"));
  const left = seconds_left == null ? "–" : seconds_left < 1 ? tr("Almost done") : tr("about {time}", { time: App.timespan(seconds_left) });
  if (isOver) setTile("left", App.timespan(live.elapsed));
  else setTile("left", left, tr("{time} so far", { time: App.timespan(live.elapsed) }));
  const share = Math.max(planned ? done / planned : 0, duration ? live.segment_elapsed / duration : 0);
  $("progress").value = isOver && run?.status === "finished" ? 1 : Math.min(share, 1);
  const isSample = done + live.live > live.conversations.length;
  setText($("sample-note"), isSample ? tr("A sample. The results have them all.") : "");
  $("resumed").hidden = !spent_earlier.calls;
  $("steps").hidden = !run?.steps.length;
  const verdict = (passed) => (passed ? ["good", tr("held")] : passed === false ? ["bad", tr("did not hold")] : ["", tr("not known")]);
  $("steps").replaceChildren(...(run?.steps ?? []).map(([n, passed]) =>
    el("span", { class: `badge ${verdict(passed)[0]}` }, tr("{n} people: {verdict}", { n, verdict: verdict(passed)[1] }))));
}

function drawVerdict(verdict) {
  $("verdict").hidden = !verdict;
  if (!verdict) return;
  $("verdict").firstChild.className = `notice ${verdict.tone}`;
  setText($("verdict").querySelector(".headline"), verdict.headline);
  $("verdict").querySelector("dl").replaceChildren(...verdict.lines.flatMap((line) => [
    el("dt", {}, line.name, " ", el("span", { class: `badge ${line.tone}` }, line.result)),
    el("dd", {}, ...App.withCode(line.text)),
  ]));
}

function show(state) {
  const { status, run, live } = (latest = state);
  const isOver = !["running", "stopping"].includes(status);
  const [label, tone] = statusOf(state);
  setText($("job-status"), label);
  $("job-status").className = `badge ${tone}`;
  const problem = isOver ? problemOf(state) : "";
  setText($("problem"), problem);
  Object.assign($("problem"), { hidden: !problem, className: `notice ${tone === "warn" ? "warn" : "bad"}` });
  drawVerdict(!problem && state.verdict);
  const stalls = stallsOf(state).map(stallText).join(" ");
  setText($("stalls"), stalls);
  $("stalls").hidden = !stalls;
  if (status === "done" && run?.status === "finished") offered ??= offerToHoldAgain(WATCH.run, $("hold-again"), (started) => location.replace(started.url));
  if (isOver && run) drawOffers();
  const notices = live?.notices ?? [];
  if ($("notices").children.length !== notices.length) $("notices").replaceChildren(...notices.map((text) => el("p", { class: "notice warn" }, App.withCode(text))));
  const hasFocus = document.activeElement === $("stop");
  $("stop").hidden = isOver;
  $("stop").setAttribute("aria-disabled", status === "stopping");
  $("resume").hidden = !(isOver && run?.resumable);
  $("results").hidden = !(isOver && (run || status === "done"));
  $("results").classList.toggle("primary", $("resume").hidden);
  $("keys").hidden = $("resume").hidden || tone !== "bad";
  $("again").hidden = !isOver;
  $("again").href = run ? `/?run=${encodeURIComponent(WATCH.run)}` : "/";
  if (hasFocus && isOver) ($("resume").hidden ? $("results") : $("resume")).focus();
  $("live").hidden = !live?.segments;
  $("waiting").hidden = isOver || !$("live").hidden;
  if ($("live").hidden) return isOver;
  drawFigures(state, isOver);
  drawChats(live.conversations, isOver);
  drawEndings(live.endings);
  $("charts").parentElement.hidden = isOver && live.points.length < 2;
  drawCharts(live.points);
  return isOver;
}

async function follow() {
  let wait = IDLE_POLL_MS;
  try {
    const state = await App.api(`/api/jobs/${WATCH.job}`);
    // Another tab has resumed the run.
    if (state.successor) return location.replace(`/jobs/${state.successor}`);
    if (show(state) && !state.run?.resumable) return undefined;
    if (!document.hidden && $("resume").hidden) wait = POLL_MS;
  } catch (error) {
    if (!(error instanceof App.Failure)) throw error;
    setText($("problem"), error.message);
    Object.assign($("problem"), { hidden: false, className: "notice bad" });
  }
  return setTimeout(follow, wait);
}

$("resume").addEventListener("click", () => App.busy($("resume"), async () => {
  const started = await resumeRun(WATCH.run, latest.run);
  if (started) location.replace(started.url);
}));

$("keys").addEventListener("click", () => App.busy($("keys"), async () => {
  if (await Saved.askForKeys(await App.api(`/api/runs/${encodeURIComponent(WATCH.run)}/keys`), true)) $("resume").click();
}));

$("stop").addEventListener("click", () => App.busy($("stop"), () => App.api(`/api/jobs/${WATCH.job}/stop`, {})));

follow();
