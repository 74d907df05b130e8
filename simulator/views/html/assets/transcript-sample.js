// The source of report.html's list: the transcripts in the page, filtered and sorted here.

const groups = embedded("transcript");
attachPaths(groups, flow);

// A term is found if it is in any one of these texts, both folded.
function searchableTexts(transcript) {
  const { persona, attributes, greeting, detail, remote_id, termination, measured, requests, judgments } = transcript;
  const causes = [termination, ...requests.map((turn) => turn.error).filter(Boolean)];
  const notes = [transcript, ...requests].flatMap((row) => row.notes ?? []);
  return [
    several && transcript.target, persona, attributesText(attributes), greeting, detail, remote_id, transcript.label?.note, !measured && UNMEASURED,
    ...causes.flatMap((cause) => [cause, endingOf(cause).label]),
    ...judgments.flatMap((judgment) => [judgedText(judgment), judgment.criterion, judgment.reason]),
    ...requests.flatMap((turn) => [turn.user_message, turn.bot_message, turn.reasoning, turn.detail, attemptText(turn)]),
    ...requests.flatMap((turn) => turn.path ?? []).flatMap((step) => [stepText(step), step.error]),
    ...notes.flatMap(({ kind, text }) => [SENT_LABELS[kind] ?? REPLY_LABELS[kind], text]),
  ];
}

function holds(transcript, term) {
  if (/^#\d+$/.test(term) && transcript.conversation === Number(term.slice(1))) return true;
  if (isTiming(term) && transcript.requests.flatMap(timesShown).includes(term)) return true;
  transcript.searched ??= folded(searchableTexts(transcript).filter(Boolean).map(headOf).join("\n"));
  return spellingsOf(term).some((spelling) => transcript.searched.includes(spelling));
}

// A failure that a resend made good counts too, as does that of a node behind a normal reply.
const hasFailure = ({ conversation, target, failure, requests }) =>
  failure || requests.some(({ error }) => error && error !== "cancelled") || (flow.reached[`${conversation} ${target}`] ?? []).some((found) => found % 2);
// `choice` is "any", or the id of a row of Errors.
const hasError = (transcript, choice) =>
  choice === "any" ? hasFailure(transcript) : [transcript, ...transcript.requests].some((row) => row.error_id === choice);

const reachesNode = ({ conversation, target }, choice) =>
  (flow.reached[`${conversation} ${target}`] ?? []).some((found) => found === Number(choice) || found === (choice | 1));

const RANKS = {
  failures: (group) => Math.max(...group.map((one) => (one.fault === "bot" ? 3 : one.failure ? 2 : Number(hasFailure(one))))),
  slowest: longestWait,
  differing: (group) => new Set(group.map(({ termination }) => termination)).size,
};

function findInSample({ search, persona, ending, failure, target, node, order }, offset, limit) {
  const terms = searchTerms(search), rank = RANKS[order] ?? (() => 0);
  // `#12` means conversation 12. Only where there is none is it looked for in the texts.
  const numbered = terms.length === 1 && groups.find(([{ conversation }]) => terms[0] === `#${conversation}`);
  const matches = (one) =>
    (!persona || one.persona === persona) && (!ending || one.termination === ending) && (!failure || hasError(one, failure)) &&
    (!node || reachesNode(one, node)) && terms.every((term) => holds(one, term));
  // A match keeps its partners, so that the pair can be read side by side; only Target hides them.
  const matching = (numbered ? [numbered] : groups)
    .map((group) => group.filter((one) => !target || one.target === target))
    .filter((group) => group.some(matches))
    .map((group) => ({ group, rank: rank(group) }))
    .sort((a, b) => b.rank - a.rank || a.group[0].conversation - b.group[0].conversation)
    .map(({ group }) => group);
  const found = matching.flat().filter(matches);
  return {
    groups: matching.slice(offset, offset + limit), more: matching.length > offset + limit,
    found: found.length, unmeasured: found.filter((one) => !one.measured).length, total: groups.flat().length,
  };
}

if (groups.length) startTranscripts(findInSample);
