// The nodes that the transcripts ran. A choice of node is twice its index, plus one for "where it failed".

const flow = embedded("flow");

// Gives each request its `path` and `times`, from what `FlowView.turn_paths` wrote for these groups.
function attachPaths(groups, { errors, paths, turns }) {
  const steps = paths.map((path) =>
    path.map(([index, runs, error]) => ({ index, runs, title: flow.nodes[index].title, error: errors[error] })));
  for (const { conversation, target, requests } of groups.flat()) {
    for (const turn of requests) {
      const [path, ...times] = turns[`${conversation} ${turn.turn} ${turn.attempt} ${target}`] ?? [];
      Object.assign(turn, { path: steps[path], times });
    }
  }
}

function stepText({ title, runs, error }) {
  const name = runs > 1 ? `${title} ×${runs}` : title;
  return error == null ? name : tr("{name} (failed)", { name });
}

// The lines under a reply: its path, and the error of each node that a fallback hid.
function pathLines({ path, times, error: failure }, choice) {
  if (!path) return [];
  const steps = path.map((step, place) => {
    const chosen = choice && choice >> 1 === step.index;
    const made = element("bdi", step.error != null ? "bad" : chosen ? "chosen" : "", stepText(step));
    if (times.length) made.title = milliseconds(times[place]);
    return made;
  });
  const hidden = failure ? [] : path.filter(({ error }) => error);
  return [
    element("span", "note path", ...steps.flatMap((step, place) => [place > 0 && " › ", step])),
    ...hidden.map(({ title, error }) => element("span", "note bad", `${title}: ${error}`)),
  ];
}
