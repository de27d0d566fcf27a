// The buttons, and the runs of refit that they start.

/** The states in which a button would do nothing. A hold or a failed Plan may lie behind any other. */
const POINTLESS = new Map([
  ["pause", ["idle", "paused", "completed", "aborted"]],
  ["resume", ["upgrading"]],
  ["retry", ["idle", "completed", "aborted"]],
]);

/** @type {Run[]} */
let running = [];

function commandButtons() {
  return [...byId("commands").querySelectorAll("button")];
}

function wireCommands() {
  byId("commands").addEventListener("submit", (event) => event.preventDefault());
  for (const button of commandButtons()) {
    button.addEventListener("click", () => {
      if (button.ariaDisabled !== "true") order({ action: button.dataset.action, to: field("target").value.trim() });
    });
  }
}

/** @param {View} view */
function showCommands({ actions, target, runs, overview, cluster }) {
  byId("controls").hidden = actions.length === 0;
  field("target").defaultValue = target;
  show(byId("offers"), overview?.offers, (all) => all.map((offer) => make("option", { value: offer.version })));
  for (const button of commandButtons()) {
    const action = button.dataset.action ?? "";
    button.hidden = !actions.includes(action);
    // Unlike `disabled`, this leaves the focus where it is.
    button.ariaDisabled = String(POINTLESS.get(action)?.includes(overview?.state ?? "") ?? false);
  }
  const create = () => {
    const log = make("pre", { class: "quote", tabindex: "0", role: "log", "aria-live": "off" });
    return make("div", { class: "run stack" }, make("details", {}, make("summary", {}), log), make("div", {}));
  };
  const cards = childrenFor(byId("runs"), runs.map((run) => `${run.id}`), create);
  runs.forEach((run, index) => showRun(cards[index], run, index === 0, cluster));

  const still = runs.filter((run) => run.code === null);
  const ended = running.find((run) => still.every(({ id }) => id !== run.id));
  if (ended) byId("ended").textContent = `${ended.title} has ended.`;
  running = still;
}

/**
 * @param {HTMLElement} card
 * @param {Run} run
 * @param {boolean} isNewest
 * @param {string} cluster
 */
function showRun(card, run, isNewest, cluster) {
  const [details, summary, log, offer] = /** @type {HTMLElement[]} */ ([
    ...card.querySelectorAll("details, summary, pre, details + div"),
  ]);
  const outcome = run.code === null ? "running" : run.code === 0 ? "done" : "failed";
  show(summary, { outcome, isNewest }, () => {
    details.toggleAttribute("open", isNewest || outcome === "running" || run.startsTo !== null);
    return [badge(outcome), " ", make("code", {}, run.title), run.code ? ` ended with ${run.code}` : ""];
  });
  const isAtEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 4;
  show(log, run.log, (text) => text);
  // A plan is read from its top.
  if (isAtEnd && run.action !== "plan") log.scrollTop = log.scrollHeight;
  show(offer, run.startsTo, (target) => {
    const start = make("button", { type: "button", class: "primary" }, `Upgrade ${cluster} to ${target}`);
    start.addEventListener("click", () => {
      // This button is about to go.
      byId("commands").querySelector("button")?.focus();
      order({ action: "start", plan: run.id });
    });
    return start;
  });
}

/** @param {object} wish */
async function order(wish) {
  let refusal;
  try {
    const answer = await ask("/runs", { "Content-Type": "application/json" }, JSON.stringify(wish));
    refusal = answer.ok ? null : await answer.text();
  } catch {
    refusal = "refit ui does not answer, so this may not have been started.";
  }
  show(byId("refusal"), refusal, (text) => text);
}
