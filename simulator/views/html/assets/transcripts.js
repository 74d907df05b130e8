// The transcript browser. A group is one person's conversations, one for each target.

const PAGE_SIZE = 20;
const UNMEASURED = data.capacity ? "warm-up or drain" : "warm-up";
const groups = JSON.parse(byId("transcript-data").textContent);
const controls = Object.fromEntries(
  ["search", "filter-persona", "filter-ending", "filter-target", "filter-node", "order"].map((id) => [id, byId(id)]));
const SENT_LABELS = { input: "Input", sent: "File" };
const REPLY_LABELS = { received: "File", finish_reason: "Ended by", tool_call: "Tool", citation: "Source", trace_id: "Trace", variables: "Variables",
  met: "Met", unmet: "Not met", unchecked: "Not checked" };
const NOTE_BADGES = { met: "badge good", unmet: "badge bad", unchecked: "badge warn" };
let matching = [];

// A clipped text is [head, characters left out].
const headOf = (text) => (Array.isArray(text) ? text[0] : (text ?? ""));
const folded = (text) => text.normalize("NFKC").toLowerCase();
const isJapanese = (text) => /[\u3040-\u30ff]/.test(text);

const searchTexts = new Map();
function searchText(transcript) {
  if (!searchTexts.has(transcript)) {
    const { persona, attributes, greeting, detail, remote_id, requests, judgments } = transcript;
    const texts = [
      persona, attributes, greeting, detail, remote_id, ...judgments.map((judgment) => judgment.reason),
      ...requests.flatMap((turn) => [turn.user_message, turn.bot_message, turn.reasoning, turn.detail]),
      ...[transcript, ...requests].flatMap((row) => (row.notes ?? []).map((note) => note.text)),
    ];
    searchTexts.set(transcript, folded(texts.map(headOf).join("\n")));
  }
  return searchTexts.get(transcript);
}

function highlighted(text) {
  const words = controls.search.value.trim();
  if (!words) return [text];
  const pattern = new RegExp(`(${words.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "i");
  return text.split(pattern).map((part, index) => (index % 2 ? element("mark", "", part) : part));
}

function outsideText(tag, className, text) {
  const rest = Array.isArray(text) && element("span", "clipped", `… clipped: ${counted(text[1], "more character")}`);
  const made = element(tag, className, ...highlighted(headOf(text)), rest);
  made.dir = "auto";
  return made;
}

function endingBadge({ termination, fault }) {
  const isWarning = fault || ["loop", "max_turns", "persona_gave_up", "paused"].includes(termination);
  return element("span", `badge ${fault === "bot" ? "bad" : isWarning ? "warn" : "good"}`, termination);
}

const noteLines = (row, labels) =>
  (row.notes ?? []).filter(({ kind }) => kind in labels).map(({ kind, text }) =>
    element("p", "note fact", element("b", NOTE_BADGES[kind] ?? "", labels[kind]), " ", outsideText("span", "", text)));

// A message that is only a file has no bubble.
const unlessEmpty = (bubble) => bubble.textContent !== "" && bubble;

function reply(transcript, turn) {
  const timing = turn.error
    ? [turn.latency_ms != null && `${turn.error === "cancelled" ? "cancelled" : "failed"} after ${milliseconds(turn.latency_ms)}`]
    : [
        turn.ttft_ms != null && `first token ${milliseconds(turn.ttft_ms)}`,
        turn.latency_ms != null && `whole reply ${milliseconds(turn.latency_ms)}`,
      ];
  const notes = [`Turn ${turn.turn}`, turn.attempt > 1 && `attempt ${turn.attempt}`, ...timing, !turn.measured && UNMEASURED];
  const bubble = outsideText("div", "bubble", turn.error ? turn.detail : turn.bot_message);
  if (turn.error) {
    bubble.classList.add(turn.error === "cancelled" ? "warn" : "bad");
    bubble.prepend(element("b", "", turn.error), turn.detail ? "\n" : "");
  }
  const reasoning = turn.reasoning &&
    element("details", "reasoning", element("summary", "note", "Reasoning"),
      outsideText("div", "bubble", turn.reasoning));
  return element("div", "message bot", reasoning, unlessEmpty(bubble), ...noteLines(turn, REPLY_LABELS),
    element("span", "note", notes.filter(Boolean).join(" · ")),
    ...pathLines(transcript, turn, controls["filter-node"].value));
}

function messages(transcript) {
  const { greeting, requests } = transcript;
  const shown = greeting ? [element("div", "message bot", outsideText("div", "bubble", greeting))] : [];
  let previous = 0;
  for (const turn of requests) {
    const skipped = turn.turn - previous - 1;
    if (skipped > 0) shown.push(element("p", "note gap", `… ${counted(skipped, "turn")} left out …`));
    // A retry sends the same message again.
    if (turn.turn !== previous) {
      const bubble = unlessEmpty(outsideText("div", "bubble", turn.user_message));
      shown.push(element("div", "message user", bubble, ...noteLines(turn, SENT_LABELS)));
    }
    shown.push(reply(transcript, turn));
    previous = turn.turn;
  }
  return shown;
}

function judgmentLine({ criterion, passed, reason }) {
  const [tone, word] = passed == null ? ["warn", "not judged"] : passed ? ["good", "passed"] : ["bad", "failed"];
  return element("p", "note judgment", element("span", `badge ${tone}`, word), " ",
    element("b", "", criterion), " (model-judged) ", outsideText("span", "", reason));
}

function transcriptView(transcript) {
  const { target, turns, duration_ms, detail, remote_id, judgments } = transcript;
  const length = counted(turns, "turn") + (duration_ms == null ? "" : ` in ${(duration_ms / 1000).toFixed(1)} s`);
  const repeatsLastError = headOf(detail) === headOf(transcript.requests.at(-1)?.detail);
  const ending = element("div", "ending",
    element("p", "tags", endingBadge(transcript), element("span", "note", length),
      remote_id && element("code", "note", remote_id)),
    detail && !repeatsLastError && outsideText("p", "note", detail),
    ...noteLines(transcript, REPLY_LABELS), ...judgments.map(judgmentLine));
  return element("article", "transcript", several && element("p", "tags", targetLabel(target)), ...messages(transcript), ending);
}

function attributesLine(attributes) {
  if (Array.isArray(attributes)) return outsideText("p", "note attributes", attributes);
  // As written: a long id would lose digits as a number.
  const exact = (_, value, context) => (typeof value === "number" ? (context?.source ?? value) : value);
  const pairs = Object.entries(JSON.parse(attributes ?? "{}", exact)).map(([name, value]) => `${name}: ${value}`);
  return pairs.length > 0 && outsideText("p", "note attributes", pairs.join(" · "));
}

const slowest = (group) =>
  Math.max(-1, ...group.flatMap(({ requests }) => requests.filter((turn) => !turn.error).map((turn) => turn.latency_ms ?? -1)));

function groupView(group, open) {
  const [{ conversation, persona, attributes, measured }] = group;
  const outcomes = group.map((transcript) =>
    element("span", "outcome", several && targetLabel(transcript.target), endingBadge(transcript)));
  const notes = [
    !measured && UNMEASURED, group.length === 1 && counted(group[0].turns, "turn"),
    slowest(group) >= 0 && `slowest reply ${milliseconds(slowest(group))}`,
  ];
  const view = element("details", "group", element("summary", "",
    element("span", "note", `#${conversation}`), element("bdi", "persona", persona),
    element("span", "note pace", notes.filter(Boolean).join(" · ")), ...outcomes));
  // The language decides which shapes of kanji a browser picks, and where it breaks lines.
  if (isJapanese(searchText(group[0]))) view.lang = "ja";
  const fill = () => {
    if (view.childElementCount > 1) return;
    view.append(attributesLine(attributes) || "", element("div", "sides", ...group.map(transcriptView)));
  };
  view.addEventListener("toggle", fill);
  if (open) fill();
  view.open = open;
  return view;
}

function showMore() {
  const list = byId("transcript-list");
  const from = list.childElementCount;
  const views = matching.slice(from, from + PAGE_SIZE).map((group, index) => groupView(group, from + index === 0));
  list.append(...views);
  byId("more").hidden = list.childElementCount >= matching.length;
  return views[0];
}

const RANKS = {
  number: () => 0,
  failures: (group) => Math.max(...group.map(({ fault, failure }) => (fault === "bot" ? 2 : Number(failure)))),
  slowest,
  differing: (group) => new Set(group.map(({ termination }) => termination)).size,
};

function applyFilters() {
  const words = folded(controls.search.value.trim());
  const number = /^#\d+$/.test(words) ? Number(words.slice(1)) : null;
  const allows = (id, value) => [value, ""].includes(controls[id].value);
  const matches = (transcript) =>
    allows("filter-persona", transcript.persona) && allows("filter-ending", transcript.termination) &&
    (!controls["filter-node"].value || reachesNode(transcript, controls["filter-node"].value)) &&
    (number === null ? !words || searchText(transcript).includes(words) : transcript.conversation === number);
  const rank = RANKS[controls.order.value];
  // A match keeps its partners, so that the pair can be read side by side; only Target hides them.
  matching = groups
    .map((group) => group.filter(({ target }) => allows("filter-target", target)))
    .filter((group) => group.some(matches))
    .map((group) => ({ group, rank: rank(group) }))
    .sort((a, b) => b.rank - a.rank || a.group[0].conversation - b.group[0].conversation)
    .map(({ group }) => group);
  const found = matching.flat().filter(matches).length;
  byId("matches").textContent = `Matches: ${whole(found)} of ${counted(groups.flat().length, "conversation")}`;
  byId("transcript-list").replaceChildren();
  showMore();
}

function offer(id, values) {
  controls[id].append(...values.map((value) => new Option(value, value)));
}

function showConversation(number) {
  byId("filters").reset();
  controls.search.value = `#${number}`;
  applyFilters();
}

function showNode(choice) {
  byId("filters").reset();
  controls["filter-node"].value = choice;
  applyFilters();
}

if (groups.length) {
  const distinct = (key) => [...new Set(groups.flat().map((transcript) => transcript[key]))];
  offer("filter-persona", distinct("persona").sort(new Intl.Collator(undefined, { numeric: true }).compare));
  offer("filter-ending", distinct("termination").sort());
  offer("filter-target", data.targets);
  controls["filter-node"].append(...nodeOptions());
  for (const link of document.querySelectorAll("a[data-node]")) {
    link.addEventListener("click", () => showNode(link.dataset.node));
  }
  byId("filters").addEventListener("input", applyFilters);
  byId("filters").addEventListener("submit", (event) => event.preventDefault());
  byId("more").addEventListener("click", () => showMore().querySelector("summary").focus());
  for (const link of document.querySelectorAll("a[data-conversation]")) {
    link.addEventListener("click", () => showConversation(link.dataset.conversation));
  }
  applyFilters();
}
