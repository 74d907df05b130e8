// The app's canvas, with each node where the builder put it. Lengths are Dify's unless named as pixels.

const HEADER = 54, BRANCH_ROW = 22, MARGIN = 30;
// Below this zoom a title would be too small to read, so a larger app starts scrolled instead of fitted.
const SMALLEST_START = 0.45, TITLE_PIXELS = 11.5;

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children.filter(Boolean));
  return made;
}

const ruler = document.createElement("canvas").getContext("2d");
const FONT = getComputedStyle(document.body).fontFamily;
function textWidth(text, size, weight = 400) {
  ruler.font = `${weight} ${size}px ${FONT}`;
  return ruler.measureText(text).width;
}

// Cut in the middle, since titles often differ only at their end.
function fitted(text, width, size, weight) {
  if (textWidth(text, size, weight) <= width) return text;
  const letters = [...text];
  for (let kept = Math.min(letters.length - 1, 80); kept > 0; kept--) {
    const tail = Math.floor(kept / 3);
    const cut = [...letters.slice(0, kept - tail), "…", ...letters.slice(letters.length - tail)].join("");
    if (textWidth(cut, size, weight) <= width) return cut;
  }
  return "…";
}

const runsText = (runs) => trPlural("{n} run", "{n} runs", runs);
const unreachedText = ({ possible }) => (possible ? tr("never reached") : tr("cannot be reached"));
const trafficOf = (node) => flow.nodes[node.index] ?? { runs: 0, failed: 0 };
const failedShare = (node) => trafficOf(node).failed / (trafficOf(node).runs || 1);
const MODES = {
  traffic: {
    value: (node) => trafficOf(node).runs,
    figure: (node) => runsText(trafficOf(node).runs),
    ends: (most) => ["0", runsText(most)],
  },
  time: {
    value: (node) => node.p95 ?? 0,
    figure: (node) => (node.p95 == null ? tr("not measured") : `p95 ${milliseconds(node.p95)}`),
    ends: (most) => ["0", `p95 ${milliseconds(most)}`],
  },
  failures: {
    value: failedShare,
    figure: (node) => (trafficOf(node).failed ? tr("{failed} of {runs} failed", trafficOf(node)) : tr("none failed")),
    ends: () => ["0", tr("every run failed")],
    most: 1,
  },
};

function describeNode(node) {
  const name = `${node.title} (${node.type})`;
  if (node.unreached) return `${name}: ${joined(unreachedText(node.unreached), node.unreached.route)}`;
  return `${name}: ${joined(...Object.values(MODES).map((mode) => mode.figure(node)))}`;
}

function branchY(node, place) {
  const row = Math.min((node.height - HEADER) / node.branches.length, 2 * BRANCH_ROW);
  return HEADER + row * (place + 0.5) - 4;
}

function drawNode(node, mode, level, zoom) {
  const box = shape("rect", { class: "box", x: 0, y: 0, width: node.width, height: node.height, rx: node.kind === "marker" ? 22 : 12 });
  const { unreached } = node;
  const classes = ["node", node.kind, unreached && "missed", unreached && !unreached.possible && "never", trafficOf(node).failed && "failing"];
  const group = shape("g", { class: classes.filter(Boolean).join(" "), transform: `translate(${node.x} ${node.y})` }, box);
  group.style.setProperty("--level", level);
  if (node.kind === "marker" || !zoom) return group;
  // Zoomed out, the words grow as far as the box allows.
  const size = Math.min(Math.max(TITLE_PIXELS / zoom, 15), 25), small = Math.min(size * 0.86, 21), room = node.width - 20;
  const words = (className, text, x, y, fontSize, more) => shape("text", { class: className, x, y, "font-size": fontSize, ...more }, text);
  const figure = unreached ? unreachedText(unreached) : mode.figure(node);
  const top = node.branches.length || node.kind === "container" ? 0 : Math.min((node.height - HEADER) / 2, 18);
  group.append(
    shape("title", {}, describeNode(node)),
    words("title", fitted(node.title, room, size, 600), 10, top + 18 + size * 0.36, size),
    words("figure", fitted(figure, room, small), 10, top + 41 + small * 0.36, small),
    ...node.branches.flatMap(({ label, requests, never }, place) => {
      const count = requests == null ? "?" : whole(requests), y = branchY(node, place) + 4 + small * 0.36;
      const className = never ? "never" : requests === 0 ? "unused" : "";
      return [
        words(className, fitted(label, room - textWidth(count, small) - 8, small), 10, y, small),
        words(className, count, node.width - 10, y, small, { "text-anchor": "end" }),
      ];
    }),
  );
  for (const [name, value] of Object.entries({ tabindex: 0, role: "link", "data-id": node.id })) group.setAttribute(name, value);
  return group;
}

function edgeCurve({ source, branch, target }, nodes) {
  const from = nodes.get(source), to = nodes.get(target);
  const place = from.branches.findIndex(({ id }) => id === branch), taken = from.branches[place];
  const middle = (node) => node.y + Math.min(node.height, HEADER) / 2;
  const [x1, y1, x2, y2] = [from.x + from.width, taken ? from.y + branchY(from, place) + 4 : middle(from), to.x, middle(to)];
  const bend = Math.min(Math.max(Math.abs(x2 - x1) / 2, 30), 200);
  // A long level edge would pass behind the nodes between its ends, and seem to join them.
  const isHidden = Math.abs(y2 - y1) < 200 && [...nodes.values()].some((node) =>
    node.kind === "step" && node.x > x1 && node.x + node.width < x2 && node.y < y2 && y2 < node.y + node.height);
  const sag = isHidden ? Math.min(70 + (x2 - x1) / 25, 190) : 0;
  const path = `M${x1} ${y1}C${x1 + bend} ${y1 + sag} ${x2 - bend} ${y2 + sag} ${x2} ${y2}`;
  return { from, to, taken, path, bottom: Math.max(y1, y2) + sag * 0.6 };
}

function drawEdge({ from, to, taken, path }, mostRuns) {
  const runs = (node) => (node.kind === "marker" ? Infinity : trafficOf(node).runs);
  const count = taken ? taken.requests : Math.min(runs(from), runs(to), mostRuns);
  return shape("path", {
    class: `edge${count ? "" : " unused"}${taken?.never ? " never" : ""}`,
    d: path,
    "stroke-width": 1 + 2.5 * Math.sqrt(Math.min((count ?? 0) / mostRuns, 1)),
  });
}

function setUpCanvas(figure) {
  const { nodes, edges } = flow.canvases[data.targets[figure.dataset.target]];
  const [viewport, overview, scale, status] = [".viewport", ".overview", ".scale", "[role=status]"].map((name) => figure.querySelector(name));
  const byNodeId = new Map(nodes.map((node) => [node.id, node]));
  const curves = edges.map((edge) => edgeCurve(edge, byNodeId));
  const steps = nodes.filter((node) => node.kind !== "marker");
  const mostRuns = Math.max(1, ...steps.map(MODES.traffic.value));
  const left = Math.min(...nodes.map(({ x }) => x)) - MARGIN, top = Math.min(...nodes.map(({ y }) => y)) - MARGIN;
  const width = Math.max(...nodes.map((node) => node.x + node.width)) + MARGIN - left;
  const height = Math.max(...nodes.map((node) => node.y + node.height), ...curves.map(({ bottom }) => bottom)) + MARGIN - top;
  const frame = shape("rect", { class: "window" });
  const fit = () => Math.min(viewport.clientWidth / width, (parseFloat(getComputedStyle(viewport).maxHeight) - 4) / height, 1);
  let zoom = fit() < SMALLEST_START ? 0.55 : fit();

  function picture(textZoom) {
    const mode = MODES[figure.dataset.mode], most = mode.most ?? Math.max(...steps.map(mode.value));
    const drawn = (node) => drawNode(node, mode, Math.sqrt(mode.value(node) / (most || 1)), textZoom);
    const [low, high] = mode.ends(most);
    scale.replaceChildren(low, element("i"), high);
    return shape("svg", { viewBox: `${left} ${top} ${width} ${height}` },
      ...nodes.filter(({ kind }) => kind === "container").map(drawn),
      ...curves.map((curve) => drawEdge(curve, mostRuns)),
      ...nodes.filter(({ kind }) => kind !== "container").map(drawn));
  }

  function moveFrame() {
    const { scrollLeft, scrollTop, clientWidth, clientHeight, scrollWidth, scrollHeight } = viewport;
    overview.hidden = scrollWidth <= clientWidth + 1 && scrollHeight <= clientHeight + 1;
    const place = { x: left + scrollLeft / zoom, y: top + scrollTop / zoom, width: Math.min(clientWidth / zoom, width), height: clientHeight / zoom };
    for (const [name, value] of Object.entries(place)) frame.setAttribute(name, value);
  }

  function draw() {
    const large = picture(zoom), small = picture(0), { scrollLeft, scrollTop } = viewport;
    large.setAttribute("width", Math.floor(width * zoom));
    large.setAttribute("height", Math.floor(height * zoom));
    viewport.replaceChildren(large);
    viewport.scrollTo(scrollLeft, scrollTop);
    small.append(frame);
    small.setAttribute("aria-hidden", true);
    for (const edge of small.querySelectorAll(".edge")) edge.setAttribute("stroke-width", 0.6);
    overview.replaceChildren(small);
    moveFrame();
  }

  const centre = (x, y) => viewport.scrollTo((x - left) * zoom - viewport.clientWidth / 2, (y - top) * zoom - viewport.clientHeight / 2);

  function choose(target) {
    const node = byNodeId.get(target.closest("[data-id]")?.dataset.id);
    if (!node) return;
    status.textContent = describeNode(node);
    if (node.index == null) return;
    showNode(node.index * 2 + Number(figure.dataset.mode === "failures" && trafficOf(node).failed > 0));
  }

  figure.querySelector(".toolbar").addEventListener("click", ({ target }) => {
    const x = left + Math.min((viewport.scrollLeft + viewport.clientWidth / 2) / zoom, width), y = top + (viewport.scrollTop + viewport.clientHeight / 2) / zoom;
    if (target.dataset.mode) {
      figure.dataset.mode = target.dataset.mode;
      for (const button of figure.querySelectorAll("button[data-mode]")) button.setAttribute("aria-pressed", button === target);
    }
    zoom = { in: Math.min(zoom * 1.4, 1.5), out: Math.max(zoom / 1.4, fit()), fit: fit() }[target.dataset.zoom] ?? zoom;
    draw();
    if (target.dataset.zoom) centre(x, y);
    if (!target.dataset.mode) return;
    // On a large canvas the slowest node, or the one that failed most, is often out of sight.
    const { value } = MODES[target.dataset.mode], worst = steps.reduce((a, b) => (value(b) > value(a) ? b : a));
    if (value(worst)) centre(worst.x + worst.width / 2, worst.y + worst.height / 2);
  });
  for (const link of document.querySelectorAll(`a[data-canvas="${figure.dataset.target}"]`)) {
    link.addEventListener("click", (event) => {
      const node = byNodeId.get(link.dataset.nodeId);
      if (!node) return;
      event.preventDefault();
      // Back returns to the link. The address stays, as it holds the filters.
      history.pushState(null, "", location.href);
      figure.scrollIntoView();
      centre(node.x + node.width / 2, node.y + node.height / 2);
      status.textContent = describeNode(node);
      [...viewport.querySelectorAll("[data-id]")].find(({ dataset }) => dataset.id === node.id)?.focus({ preventScroll: true });
    });
  }
  let dragged = 0;
  viewport.addEventListener("pointerdown", () => (dragged = 0));
  viewport.addEventListener("pointermove", ({ buttons, pointerType, movementX, movementY }) => {
    if (buttons !== 1 || pointerType !== "mouse") return;
    dragged += Math.abs(movementX) + Math.abs(movementY);
    viewport.scrollBy(-movementX, -movementY);
  });
  viewport.addEventListener("click", ({ target }) => dragged < 5 && choose(target));
  viewport.addEventListener("keydown", ({ key, target }) => key === "Enter" && choose(target));
  viewport.addEventListener("scroll", moveFrame);
  addEventListener("resize", moveFrame);
  for (const name of ["pointerdown", "pointermove"]) {
    overview.addEventListener(name, ({ buttons, clientX, clientY }) => {
      if (buttons !== 1) return;
      const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(overview.firstChild.getScreenCTM().inverse());
      centre(x, y);
    });
  }

  figure.dataset.mode = "traffic";
  draw();
  const start = nodes.find(({ type }) => type === "start") ?? nodes[0];
  // On a narrow screen the start often stands alone. The view then opens where it holds the most nodes.
  const [across, down] = [viewport.clientWidth / zoom, viewport.clientHeight / zoom];
  const viewFrom = (node) => {
    const x = node.x - MARGIN, y = node.y + node.height / 2;
    const held = steps.filter((other) => other.x >= x && other.x + other.width / 2 <= x + across && Math.abs(other.y - y) < down / 2);
    return { x: x + across / 2, y, held: held.length };
  };
  const first = viewFrom(start), fullest = steps.map(viewFrom).reduce((a, b) => (b.held > a.held ? b : a), first);
  const { x, y } = 3 * first.held > fullest.held && first.held > 1 ? first : fullest;
  centre(x, y);
}

document.querySelectorAll("figure.canvas").forEach(setUpCanvas);
