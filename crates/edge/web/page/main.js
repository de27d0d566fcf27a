// A saved page draws the view that it holds. A live one asks for it.

const LOOK_EVERY_MS = 1000;

/**
 * @param {string} path
 * @param {Record<string, string>} headers
 * @param {string} [body]
 */
function ask(path, headers, body) {
  const token = new URLSearchParams(location.search).get("token");
  return fetch(path, { method: body ? "POST" : "GET", headers: { ...headers, Authorization: `Bearer ${token}` }, body });
}

/** @param {View} view */
function draw(view) {
  document.title = [view.overview?.state, view.cluster, "refit"].filter(Boolean).join(" · ");
  show(byId("cluster"), view.cluster, (name) => name);
  show(byId("taken"), view.taken, (time) => `saved on ${inUtc(time)}`);
  show(byId("trouble"), view.trouble, (text) => text);
  showStanding(view.overview);
  showCommands(view);
  showFindings(view);
  showNodes(view.overview?.nodes ?? []);
}

async function follow() {
  for (let edition = ""; ; await new Promise((wake) => setTimeout(wake, LOOK_EVERY_MS))) {
    const answer = await ask("/view", { "If-None-Match": edition }).catch(() => null);
    const view = answer?.ok && (await answer.json().catch(() => null));
    if (view) {
      edition = answer.headers.get("ETag") ?? "";
      draw(view);
    } else if (answer?.status !== 304) {
      edition = "";
      const lost = "refit ui has ended, so this page is out of date. Start it again, and open the address that it prints.";
      show(byId("trouble"), lost, (text) => text);
    }
  }
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
}

byId("theme").addEventListener("click", switchTheme);
wireNodes();
wireCommands();
const saved = JSON.parse(byId("saved").textContent ?? "null");
if (saved) draw(saved);
else follow();
