// One group as elements. A group is one person's transcripts, one for each target.

const UNMEASURED = data.capacity ? tr("warm-up or end of a step") : tr("warm-up");
const SENT_LABELS = { input: tr("Input"), sent: tr("File"), behaviour: tr("Behaviour"), raw_message: tr("The model wrote") };
const REPLY_LABELS = {
  received: tr("File"), finish_reason: tr("Ended by"), tool_call: tr("Tool"), citation: tr("Source"), trace_id: tr("Trace"),
  class_name: tr("Class"), search: tr("Searched for"), passage: tr("Passage"), form: tr("Form"),
  variables: tr("Variables"), met: tr("Met"), unmet: tr("Not met"), unchecked: tr("Not checked"),
};
const NOTE_BADGES = { met: "badge good", unmet: "badge bad", unchecked: "badge warn" };

// A clipped text is [head, characters left out].
const headOf = (text) => (Array.isArray(text) ? text[0] : (text ?? ""));
const caption = (...parts) => element("span", "note caption", joined(...parts));
const turnsText = (turns) => trPlural("{n} turn", "{n} turns", turns);
const attemptText = ({ attempt }) => attempt > 1 && tr("resent, attempt {attempt}", { attempt });
const judgedText = ({ passed }) => (passed == null ? tr("not judged") : passed ? tr("passed") : tr("failed"));

// Failed requests count: the longest wait is often a timeout.
const longestWait = (group) => Math.max(-1, ...group.flatMap(({ requests }) => requests.map((turn) => turn.latency_ms ?? -1)));

function attributesText(attributes) {
  if (Array.isArray(attributes)) return attributes;
  // As written: a long id would lose digits as a number.
  const exact = (_, value, context) => (typeof value === "number" ? (context?.source ?? value) : value);
  return joined(...Object.entries(JSON.parse(attributes ?? "{}", exact)).map(([name, value]) => `${name}: ${value}`));
}

function outsideText(tag, className, text) {
  const rest = Array.isArray(text) &&
    element("span", "clipped caption", trPlural("… {n} more character is left out", "… {n} more characters are left out", text[1]));
  const made = element(tag, className, headOf(text), rest);
  made.dir = "auto";
  return made;
}

function endingBadge({ termination }) {
  const { label, tone, explanation } = endingOf(termination);
  return Object.assign(element("span", `badge ${tone}`, label), { title: explanation ?? "" });
}

const noteLines = (row, labels) =>
  (row.notes ?? []).filter(({ kind }) => kind in labels).map(({ kind, text }) =>
    element("p", "note fact", element("b", NOTE_BADGES[kind] ?? "", labels[kind]), " ", outsideText("span", "", text)));

// A message that is only a file has no bubble.
const unlessEmpty = (bubble) => bubble.textContent !== "" && bubble;

const timesShown = ({ error, ttft_ms, latency_ms }) => [error ? null : ttft_ms, latency_ms].filter((time) => time != null).map(milliseconds);

function timingTexts({ error, ttft_ms, latency_ms }) {
  const time = latency_ms != null && milliseconds(latency_ms);
  if (error) return [time && (error === "cancelled" ? tr("cut off after {time}", { time }) : tr("failed after {time}", { time }))];
  return [ttft_ms != null && tr("first token {time}", { time: milliseconds(ttft_ms) }), time && tr("whole reply {time}", { time })];
}

function replyView(turn, node) {
  const bubble = outsideText("div", "bubble", turn.error ? turn.detail : turn.bot_message);
  if (turn.error) {
    bubble.classList.add(endingOf(turn.error).tone);
    bubble.prepend(element("b", "", endingOf(turn.error).label), " ", element("code", "", turn.error), turn.detail ? "\n" : "");
  }
  const reasoning = turn.reasoning &&
    element("details", "reasoning", element("summary", "note caption", tr("Reasoning")), outsideText("div", "bubble", turn.reasoning));
  const unusual = joined(attemptText(turn), !turn.measured && UNMEASURED);
  return element("div", "message bot", reasoning, unlessEmpty(bubble), ...noteLines(turn, REPLY_LABELS),
    element("span", "note", caption(tr("Turn {turn}", { turn: turn.turn }), ...timingTexts(turn)), unusual && ` · ${unusual}`),
    ...pathLines(turn, node));
}

// A transcript's rows as [place, element]. Rows with the same place stand level in a group.
function transcriptRows(transcript, { node, extra }) {
  const rows = [];
  if (several) rows.push([-2, element("p", "tags", targetLabel(transcript.target))]);
  if (transcript.greeting) rows.push([-1, element("div", "message bot", outsideText("div", "bubble", transcript.greeting))]);
  let previous = 0;
  for (const turn of transcript.requests) {
    const skipped = turn.turn - previous - 1;
    if (skipped > 0) {
      rows.push([previous + 0.9, element("p", "note gap caption", trPlural("… {n} turn left out …", "… {n} turns left out …", skipped))]);
    }
    // A retry sends the same message again.
    if (turn.turn !== previous) {
      const bubble = unlessEmpty(outsideText("div", "bubble", turn.user_message));
      const message = element("div", "message user", bubble, ...noteLines(turn, SENT_LABELS));
      message.dataset.turn = turn.turn;
      rows.push([turn.turn, message]);
    }
    rows.push([turn.turn + turn.attempt / 1e4, replyView(turn, node)]);
    previous = turn.turn;
  }
  return [...rows, [Number.MAX_VALUE, endingView(transcript, extra?.(transcript))]];
}

function judgmentLine(judgment) {
  const tone = judgment.passed == null ? "warn" : judgment.passed ? "good" : "bad";
  return element("p", "note judgment", element("span", `badge ${tone}`, judgedText(judgment)), " ", element("b", "", judgment.criterion),
    " ", caption(tr("(model-judged)")), " ", outsideText("span", "", judgment.reason));
}

const labelLine = ({ passed, note }) => element("p", "note judgment",
  passed != null && element("span", `badge caption ${passed ? "good" : "bad"}`, passed ? tr("Good") : tr("Bad")),
  " ", caption(tr("(labelled by a person)")), " ", outsideText("span", "", note));

function endingView(transcript, extra) {
  const { termination, turns, duration_ms, detail, remote_id, judgments, requests } = transcript;
  const seconds = duration_ms != null && tr("{time} s in all", { time: (duration_ms / 1000).toFixed(1) });
  const repeatsLastError = headOf(detail) === headOf(requests.at(-1)?.detail);
  return element("div", "ending",
    element("p", "tags", endingBadge(transcript), element("code", "note", termination), caption(turnsText(turns), seconds)),
    detail && !repeatsLastError && outsideText("p", "note", detail),
    remote_id && element("p", "", caption(tr("The bot's conversation id")), " ", element("code", "note", remote_id)),
    ...noteLines(transcript, REPLY_LABELS), ...judgments.map(judgmentLine), extra ?? (transcript.label && labelLine(transcript.label)));
}

// `options.node` is the chosen node. `options.extra(transcript)` may give an element to put under the ending.
function sidesView(group, options = {}) {
  const sides = group.map((transcript) => transcriptRows(transcript, options));
  const places = [...new Set(sides.flat().map(([place]) => place))].sort((a, b) => a - b);
  return element("div", "sides", ...sides.map((rows, index) => {
    for (const [place, row] of rows) row.style.gridRow = places.indexOf(place) + 1;
    const side = element("article", "transcript", ...rows.map(([, row]) => row));
    side.style.gridRow = `span ${places.length}`;
    side.style.setProperty("--side", index + 1);
    return side;
  }));
}

// Closed, and filled when it is first opened. `options.terms` are highlighted.
function groupView(group, options = {}) {
  const [{ conversation, persona, attributes, measured, turns, requests }] = group, terms = options.terms ?? [];
  const outcomes = group.map((transcript) => element("span", "outcome",
    several && targetLabel(transcript.target),
    transcript.requests.some(attemptText) && element("span", "badge warn", tr("resent")),
    transcript.requests.some(({ notes }) => notes?.some(({ kind }) => kind === "unmet")) && element("span", "badge bad", REPLY_LABELS.unmet),
    transcript.requests.some(({ error, path }) => !error && path?.some((step) => step.error != null)) && element("span", "badge bad", tr("a node failed")),
    endingBadge(transcript)));
  const wait = longestWait(group);
  const pace = caption(group.length === 1 && turnsText(turns), wait >= 0 && tr("longest wait {time}", { time: milliseconds(wait) }));
  const view = element("details", "group", element("summary", "",
    caption(`#${conversation}`), element("bdi", "persona", persona),
    element("span", "note pace", !measured && `${UNMEASURED} · `, pace), ...outcomes));
  highlight(view, terms);
  // The language decides which shapes of kanji a browser picks, and where it breaks lines.
  const said = requests.map((turn) => headOf(turn.user_message) + headOf(turn.bot_message));
  if (/[\u3040-\u30ff]/.test(persona + said.join(""))) view.lang = "ja";
  view.fill = () => {
    if (view.childElementCount > 1) return;
    const body = element("div", "", unlessEmpty(outsideText("p", "note attributes", attributesText(attributes))), sidesView(group, options));
    highlight(body, terms);
    view.append(body);
  };
  view.addEventListener("toggle", view.fill);
  return view;
}
