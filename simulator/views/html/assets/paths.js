// The nodes that the transcripts ran. A choice of node is twice its index, plus one for "where it failed".

const flow = JSON.parse(byId("flow-data").textContent);

function reachesNode({ conversation, target }, choice) {
  const wanted = Number(choice);
  return (flow.reached[`${conversation} ${target}`] ?? []).some((found) => found === wanted || found === (wanted | 1));
}

function nodeOptions() {
  return flow.nodes.flatMap(({ target, title, failed }, index) => {
    const name = several ? `${target}: ${title}` : title;
    return [new Option(name, index * 2), ...(failed ? [new Option(`${name} (failed)`, index * 2 + 1)] : [])];
  });
}

// The lines under a reply: its path, and the error of each node that a fallback hid.
function pathLines({ conversation, target }, turn, choice) {
  const [path, ...times] = flow.turns[`${conversation} ${turn.turn} ${turn.attempt} ${target}`] ?? [];
  if (path == null) return [];
  const steps = flow.paths[path].map(([index, runs, error], place) => {
    const words = [flow.nodes[index].title, runs > 1 && `×${runs}`, error != null && "(failed)"];
    const chosen = choice !== "" && choice >> 1 === index;
    const step = element("bdi", error != null ? "bad" : chosen ? "chosen" : "", words.filter(Boolean).join(" "));
    if (times.length) step.title = milliseconds(times[place]);
    return step;
  });
  const hidden = turn.error ? [] : flow.paths[path].filter(([, , error]) => error);
  return [
    element("span", "note path", ...steps.flatMap((step, place) => [place > 0 && " › ", step])),
    ...hidden.map(([index, , error]) => element("span", "note bad", `${flow.nodes[index].title}: ${flow.errors[error]}`)),
  ];
}
