// What `check` and `why` have found.

/** The others are folded to their first line. */
const OPEN_FINDINGS = 3;

/** @type {Record<string, string>} */
const DIAGNOSES = {
  stuck: "The likeliest cause comes first.",
  "at-risk": "This is wrong, though no upgrade is seen to be stopped by it.",
  progressing: "An upgrade is under way or unfinished, and nothing is seen to hold it up.",
  idle: "No upgrade is under way, and nothing is seen to be wrong.",
  unknown: "The evidence shows neither a cause nor the state of a cluster.",
};

/** @param {View} view */
function showFindings({ why, check }) {
  show(byId("why"), why, ({ verdict, findings, unseen, skipped }) => [
    heading("Why", verdict, DIAGNOSES[verdict]),
    findings.map(finding),
    folded("Not seen", unseen.map((it) => [it.what, command(it.command)])),
    folded("Not read", skipped.map((it) => `${it.source}: ${it.reason}`)),
  ]);
  show(byId("check"), check, (it) => ("clusters" in it ? it.clusters : [it]).map(checked));
}

/** @param {Checked} result */
function checked({ cluster, verdict, error, version, target, findings = [], passed = [], unchecked = [] }) {
  const course = `${version} to ${target}: ${counted(findings.length, "finding")}, ${counted(passed.length, "rule")} passed`;
  return make(
    "article",
    {},
    heading(`Check of ${cluster}`, verdict, error ?? course),
    findings.map(finding),
    folded("Not checked", unchecked.map((it) => `${it.what}: ${it.remedy}`)),
  );
}

/**
 * @param {string} title
 * @param {string} verdict
 * @param {Content} meaning
 */
function heading(title, verdict, meaning) {
  return make("div", { class: "bar" }, make("h2", {}, title), badge(verdict), make("span", { class: "faint" }, meaning));
}

/**
 * @param {Finding} it
 * @param {number} index
 */
function finding(it, index) {
  const grade = it.waived ? "waived" : it.severity;
  const subject = [it.subject.namespace, it.subject.name].filter(Boolean).join("/");
  const rule = make("code", {}, it.rule);
  const evidence = it.evidence.map(({ source, line, text }) => {
    const place = make("span", { class: "faint" }, line ? `${source}:${line}\n` : `${source}\n`);
    return make("pre", { class: "quote" }, place, text);
  });
  const element = make(
    "details",
    { class: `finding ${toneOf(grade)}` },
    make("summary", {}, badge(grade), " ", rule, " ", make("strong", {}, it.summary)),
    make(
      "div",
      { class: "stack" },
      it.chain.length > 1 && make("ol", { class: "chain", "aria-label": "Chain" }, it.chain.map(item)),
      it.affects.length > 0 && make("p", { class: "faint" }, `Also affects ${it.affects.join(", ")}`),
      evidence,
      !it.waived && it.remedies.length > 0 && make("ul", { "aria-label": "Remedies" }, it.remedies.map(remedy)),
      grade === "blocker" && it.waivable && make("p", { class: "faint" }, `Or set it aside with --waive ${it.rule}:${subject}`),
    ),
  );
  element.open = index < OPEN_FINDINGS && ["blocker", "warning"].includes(grade);
  return element;
}

/** @param {Finding["remedies"][number]} it */
function remedy(it) {
  return item([
    it.text,
    it.disruptive && make("span", { class: "caution" }, " (disruptive)"),
    it.command && command(it.command),
    it.undo && [make("span", { class: "faint" }, "To undo it:"), command(it.undo)],
  ]);
}

/** @param {string} text */
function command(text) {
  const code = make("code", {}, text);
  const button = make("button", { type: "button", "aria-live": "polite", "aria-description": text }, "Copy");
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(text);
      button.textContent = "Copied";
    } catch {
      // A page in a ticket's frame may not write to the clipboard.
      getSelection()?.selectAllChildren(code);
      button.textContent = "Selected";
    }
  });
  button.addEventListener("blur", () => (button.textContent = "Copy"));
  return make("div", { class: "command" }, code, button);
}

/**
 * @param {string} title
 * @param {Content[]} items
 */
function folded(title, items) {
  const summary = make("summary", {}, `${title} (${items.length})`);
  return items.length > 0 && make("details", {}, summary, make("ul", {}, items.map(item)));
}

/** @param {Content} content */
function item(content) {
  return make("li", {}, content);
}
