// Building blocks. Strings only ever become text nodes, and the page's policy forbids the browser to parse any.
"use strict";

/** @type {Record<string, string[]>} */
const TONES = {
  good: ["completed", "ready", "idle", "progressing", "done"],
  caution: ["paused", "interrupted", "aborted", "api-unavailable", "at-risk", "unknown", "warning", "skipped"],
  bad: ["halted", "blocked", "stuck", "blocker", "failed"],
  faint: ["note", "waived", "waiting", "at rest"],
};

/** @param {string} word A state, a verdict, a severity or a phase. */
function toneOf(word) {
  return Object.entries(TONES).find(([, words]) => words.includes(word))?.[0] ?? "busy";
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} attributes
 * @param {Content[]} content
 */
function make(tag, attributes, ...content) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  append(element, content);
  return element;
}

/**
 * @param {Element} parent
 * @param {Content} content
 */
function append(parent, content) {
  if (Array.isArray(content)) content.forEach((part) => append(parent, part));
  else if (content) parent.append(content);
}

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} id */
function field(id) {
  return /** @type {HTMLInputElement} */ (byId(id));
}

/** @type {WeakMap<Element, string>} */
const drawnFrom = new WeakMap();

/**
 * Hides the element if there is no data. It draws only after a change, so that focus and selections last.
 * @template Data
 * @param {HTMLElement} element
 * @param {Data | null | undefined} data
 * @param {(data: Data) => Content} draw
 */
function show(element, data, draw) {
  const source = JSON.stringify(data ?? null);
  if (drawnFrom.get(element) === source) return;
  drawnFrom.set(element, source);
  element.hidden = !data;
  element.replaceChildren();
  if (data) append(element, draw(data));
}

/**
 * Gives `parent` one child for each key, in that order. Those that it has already stay where they are.
 * @param {HTMLElement} parent
 * @param {string[]} keys
 * @param {() => HTMLElement} create
 */
function childrenFor(parent, keys, create) {
  const old = /** @type {HTMLElement[]} */ ([...parent.children]);
  old.filter((child) => !keys.includes(child.dataset.key ?? "")).forEach((child) => child.remove());
  return keys.map((key, index) => {
    const child = old.find((it) => it.dataset.key === key) ?? create();
    child.dataset.key = key;
    if (parent.children[index] !== child) parent.insertBefore(child, parent.children[index] ?? null);
    return child;
  });
}

/** @param {string} word */
function badge(word) {
  return make("span", { class: `badge ${toneOf(word)}` }, word.replaceAll("-", " "));
}

/** @param {[string, Content][]} pairs */
function facts(pairs) {
  return make("dl", {}, pairs.map(([label, value]) => [make("dt", {}, label), make("dd", {}, value)]));
}

/**
 * @param {string[]} header
 * @param {Content[][]} rows
 */
function table(header, rows) {
  const head = make("tr", {}, header.map((name) => make("th", { scope: "col" }, name)));
  const body = rows.map((row) => make("tr", {}, row.map((cell) => make("td", {}, cell))));
  return rows.length > 0 && make("table", {}, make("thead", {}, head), make("tbody", {}, body));
}

/** @param {string} time */
function inUtc(time) {
  return `${time.slice(0, 10)} ${time.slice(11, 19)} UTC`;
}

/**
 * @param {number} count
 * @param {string} noun
 */
function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}
