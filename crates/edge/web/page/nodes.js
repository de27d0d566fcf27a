// The grid of nodes by pool and phase, and the timeline of the chosen one.

/** In the order of their rows: what needs a look comes first. */
const PHASES = [
  "failed", "preparing", "draining", "applying", "proving", "returning", "putting back",
  "skipped", "waiting", "done", "at rest",
];

/** A longer row has squares in place of names. */
const MOST_NAMES = 40;

/** @type {{nodes: Tile[], chosen: string | undefined}} */
const grid = { nodes: [], chosen: undefined };

function wireNodes() {
  byId("find").addEventListener("input", () => showNodes(grid.nodes));
  byId("grid").addEventListener("keydown", moveAmongTiles);
  byId("grid").addEventListener("click", ({ target }) => {
    if (target instanceof HTMLButtonElement) choose(target.value, true);
  });
}

/** @param {Tile[]} nodes */
function showNodes(nodes) {
  grid.nodes = nodes;
  byId("nodes").hidden = nodes.length === 0;
  const words = field("find").value.toLowerCase().split(" ");
  const found = nodes.filter((node) => words.every((word) => describe(node).toLowerCase().includes(word)));
  const total = counted(nodes.length, "node");
  show(byId("found"), found.length < nodes.length ? `${found.length} of ${total}` : total, (text) => text);

  const hadFocus = byId("grid").contains(document.activeElement);
  const pools = [...Map.groupBy(found, (node) => node.pool)].sort(([a], [b]) => a.localeCompare(b));
  const create = () => make("div", {}, make("h3", {}), make("div", {}));
  const sections = childrenFor(byId("grid"), pools.map(([name]) => name), create);
  pools.forEach(([name, members], index) => showPool(sections[index], name, members));
  // A node that changes its phase moves to another row, and the focus goes with it.
  choose(grid.chosen, hadFocus && !byId("grid").contains(document.activeElement));
}

/**
 * @param {HTMLElement} section
 * @param {string} name
 * @param {Tile[]} members
 */
function showPool(section, name, members) {
  const [title, body] = /** @type {HTMLElement[]} */ ([...section.children]);
  show(title, `${name}: ${counted(members.length, "node")}`, (text) => text);
  const phases = [...Map.groupBy(members, (node) => node.phase)].sort(([a], [b]) => PHASES.indexOf(a) - PHASES.indexOf(b));
  const rows = childrenFor(body, phases.map(([phase]) => phase), () => make("div", { class: "row" }));
  phases.forEach(([phase, nodes], index) => {
    const isDense = nodes.length > MOST_NAMES;
    const tiles = nodes.map((node) => ({ name: node.name, label: describe(node), isDown: !node.ready }));
    show(rows[index], tiles, (all) => [
      make("span", { class: toneOf(phase) }, `${phase} (${all.length.toLocaleString("en")})`),
      make(
        "div",
        { class: `tiles ${toneOf(phase)} ${isDense ? "dense" : ""}` },
        all.map(({ name, label, isDown }) => {
          const attributes = { type: "button", value: name, title: label, "aria-label": label, tabindex: "-1" };
          return make("button", isDown ? { ...attributes, class: "down" } : attributes, !isDense && name);
        }),
      ),
    ]);
  });
}

/** @param {Tile} node */
function describe(node) {
  const marks = [!node.ready && "not Ready", node.cordoned && "cordoned"];
  return [node.name, node.phase, node.kubelet, ...marks].filter(Boolean).join(", ");
}

function allTiles() {
  return [...byId("grid").querySelectorAll("button")];
}

/**
 * The chosen tile is the grid's only stop for the Tab key. Until a person has chosen, it is the most urgent one.
 * @param {string | undefined} name
 * @param {boolean} takesFocus
 */
function choose(name, takesFocus) {
  const tiles = allTiles();
  const urgent = () => byId("grid").querySelector(".bad button") ?? byId("grid").querySelector(".busy button") ?? tiles[0];
  const tile = tiles.find((it) => it.value === name) ?? /** @type {HTMLButtonElement | undefined} */ (urgent());
  for (const old of byId("grid").querySelectorAll("[aria-pressed]")) {
    old.removeAttribute("aria-pressed");
    if (old !== tile) old.setAttribute("tabindex", "-1");
  }
  tile?.setAttribute("aria-pressed", "true");
  tile?.setAttribute("tabindex", "0");
  if (takesFocus) {
    grid.chosen = tile?.value;
    tile?.focus();
  }
  show(byId("node"), grid.nodes.find((node) => node.name === tile?.value), timeline);
}

/** @param {KeyboardEvent} event */
function moveAmongTiles(event) {
  const tiles = allTiles();
  const index = tiles.findIndex((tile) => tile === event.target);
  /** @type {Record<string, () => HTMLButtonElement | undefined>} */
  const moves = {
    ArrowLeft: () => tiles[index - 1],
    ArrowRight: () => tiles[index + 1],
    ArrowUp: () => nearestInNextLine(tiles.slice(0, index + 1).reverse()),
    ArrowDown: () => nearestInNextLine(tiles.slice(index)),
    Home: () => tiles[0],
    End: () => tiles.at(-1),
  };
  const next = event.altKey || event.metaKey ? undefined : moves[event.key]?.();
  if (!next) return;
  event.preventDefault();
  choose(next.value, true);
}

/** @param {HTMLButtonElement[]} tiles The present one, and those beyond it. */
function nearestInNextLine([from, ...others]) {
  const top = others.find((tile) => tile.offsetTop !== from.offsetTop)?.offsetTop;
  const distance = (/** @type {HTMLElement} */ tile) => Math.abs(tile.offsetLeft - from.offsetLeft);
  return others.filter((tile) => tile.offsetTop === top).sort((a, b) => distance(a) - distance(b))[0];
}

/** @param {Tile} node */
function timeline(node) {
  const moments = node.timeline.map(({ time, text }) => item([make("time", { class: "faint" }, inUtc(time)), text]));
  return [
    make("div", { class: "bar" }, make("h3", {}, node.name), badge(node.phase)),
    node.detail && make("p", {}, node.detail),
    facts([
      ["Kubelet", node.kubelet],
      ["Node", `${node.ready ? "Ready" : "not Ready"}${node.cordoned ? ", cordoned" : ""}`],
    ]),
    moments.length > 0
      ? make("ol", { class: "timeline", "aria-label": "Timeline" }, moments)
      : make("p", { class: "faint" }, "Nothing has been seen to happen to it."),
  ];
}
