// The page works without this script. It adds live refresh, search as you type, local times, the
// theme switch and keys. The server renders everything: this only brings the document up to date.

const REFRESH_MS = 5_000;
const TIMEOUT_MS = 10_000;
/** Past this age the page is stale whatever the cause, such as a laptop that slept. */
const MAX_AGE_MS = REFRESH_MS + TIMEOUT_MS + 2_000;
/** For a page whose history was still being read. */
const PENDING_MS = 1_000;
const TYPING_MS = 200;

/** @param {string} selector */
const find = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

const root = document.documentElement;
const live = find("#live");
const form = /** @type {HTMLFormElement} */ (find("#search"));
const field = /** @type {HTMLInputElement} */ (find("[name=q]"));
const icon = /** @type {HTMLLinkElement} */ (find("[rel=icon]"));
/** @type {Intl.DateTimeFormatOptions} */
const CLOCK = {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  hourCycle: "h23",
  timeZoneName: "short",
};
const clock = new Intl.DateTimeFormat(undefined, CLOCK);
const clockWithYear = new Intl.DateTimeFormat(undefined, { ...CLOCK, year: "numeric" });

let answeredAt = Date.now();
let request = new AbortController();
let timer = 0;

/** @param {number} delay */
function refreshIn(delay) {
  request.abort();
  clearTimeout(timer);
  timer = setTimeout(refresh, delay);
}

async function refresh() {
  const { signal } = (request = new AbortController());
  try {
    const page = await load(AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]));
    if (signal.aborted) return;
    show(page);
  } catch (error) {
    if (signal.aborted) return;
    markStale(error instanceof UnexpectedResponse ? error.message : "canaryd is not answering");
  }
  refreshLater();
}

function refreshLater() {
  refreshIn(live.hasAttribute("data-pending") ? PENDING_MS : REFRESH_MS);
}

class UnexpectedResponse extends Error {}

/** @param {AbortSignal} signal */
async function load(signal) {
  // Built from its parts, since fetch refuses an address with a password in it.
  const response = await fetch(location.origin + location.pathname + location.search, { signal });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (page.querySelector("#live[data-tone]")) return page;
  throw new UnexpectedResponse(
    response.status === 401
      ? "canaryd no longer accepts the token"
      : `canaryd is not answering: another page came instead, with status ${response.status}`,
  );
}

/** @param {Document} page */
function show(page) {
  const focused = document.activeElement;
  const next = /** @type {HTMLElement} */ (page.querySelector("#live"));
  localize(next);
  morph(live, next);
  // A row that has moved has lost the focus.
  if (focused instanceof HTMLElement && focused !== document.activeElement) {
    focused.focus({ preventScroll: true });
  }
  if (document.title !== page.title) find("#spoken").textContent = page.title;
  document.title = page.title;
  icon.href = page.querySelector("[rel=icon]")?.getAttribute("href") ?? "";
  answeredAt = Date.now();
  root.removeAttribute("data-stale");
  find("#offline").textContent = "";
  find("#pulse").textContent = "Live";
}

/** @param {string} why */
function markStale(why) {
  const words = `${why}. This page shows how things were at ${clock.format(answeredAt)}.`;
  if (find("#offline").textContent !== words) find("#offline").textContent = words;
  root.toggleAttribute("data-stale", true);
  find("#pulse").textContent = "Stale";
  find("h1").textContent = "State unknown";
  find("#summary use").setAttribute("href", "#i-pending");
  document.title = "State unknown · canaryd";
  icon.href = icon.href.replace(/%23[0-9a-f]{6}/, "%23858c97");
}

/** A hidden tab's timers are slowed, so there only a failed request counts. */
function checkAge() {
  const isOld = !document.hidden && Date.now() - answeredAt > MAX_AGE_MS;
  if (isOld && !root.hasAttribute("data-stale")) markStale("Waiting for canaryd");
}

/**
 * Makes `old` like `next`, and leaves alone what has not changed: so focus, selected text and the
 * scroll position all stay.
 * @param {Node} old
 * @param {Node} next
 */
function morph(old, next) {
  if (!(old instanceof Element && next instanceof Element)) {
    if (old.nodeValue !== next.nodeValue) old.nodeValue = next.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames()) {
    // What the reader has opened stays open.
    if (!next.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  }
  for (const { name, value } of next.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const [have, want] = [childrenByKey(old), childrenByKey(next)];
  for (const [key, child] of have) {
    if (!want.has(key)) old.removeChild(child);
  }
  const staying = longestInOrder([...have.keys()], [...want.keys()]);
  /** @type {Node | null} */
  let following = null;
  for (const [key, child] of [...want].reverse()) {
    const kept = have.get(key);
    if (kept) morph(kept, child);
    if (!staying.has(key)) old.insertBefore(kept ?? child, following);
    following = kept ?? child;
  }
}

/**
 * The most keys that are in the same order in both lists. When one row sinks, it alone is moved.
 * @param {string[]} before
 * @param {string[]} after
 */
function longestInOrder(before, after) {
  /** @typedef {{ key: string, place: number, previous: Chain | undefined }} Chain */
  /** @type {Chain[]} For each length, the chain that ends earliest. */
  const best = [];
  const places = new Map(before.map((key, place) => [key, place]));
  for (const key of after) {
    const place = places.get(key);
    if (place === undefined) continue;
    const length = best.findLastIndex((chain) => chain.place < place) + 1;
    best[length] = { key, place, previous: best[length - 1] };
  }
  const keys = new Set();
  for (let chain = best.at(-1); chain; chain = chain.previous) keys.add(chain.key);
  return keys;
}

/**
 * White space goes by the element before it, so that a new row does not displace all later ones.
 * @param {Element} parent
 */
function childrenByKey(parent) {
  /** @type {Map<string, Node>} */
  const children = new Map();
  /** @type {Map<string, number>} */
  const counts = new Map();
  let key = "";
  for (const child of parent.childNodes) {
    const name = child instanceof Element ? (child.getAttribute("data-key") ?? child.id) : key;
    const kind = `${child.nodeName} ${name}`;
    const count = (counts.get(kind) ?? 0) + 1;
    counts.set(kind, count);
    key = `${count} ${kind}`;
    children.set(key, child);
  }
  return children;
}

/** @param {Element} part */
function localize(part) {
  for (const time of part.querySelectorAll("time")) {
    const date = new Date(time.dateTime);
    const isThisYear = date.getFullYear() === new Date().getFullYear();
    time.textContent = (isThisYear ? clock : clockWithYear).format(date);
  }
}

/**
 * Puts the search in the address, less any page numbers. All the typing is one step of the browser's
 * history, so Back leads to the view as it was before.
 * @param {number} delay
 */
function search(delay) {
  const query = new URLSearchParams();
  for (const [name, value] of new FormData(form)) {
    if (value || name === "target") query.set(name, String(value));
  }
  const isNew = field.value !== searchInAddress();
  if (history.state === "search") history.replaceState("search", "", `?${query}`);
  else if (isNew) history.pushState("search", "", `?${query}`);
  refreshIn(delay);
}

function searchInAddress() {
  return new URLSearchParams(location.search).get("q") ?? "";
}

/** @param {number} direction 1 or -1 */
function step(direction) {
  const stops = /** @type {HTMLElement[]} */ ([...live.querySelectorAll("[data-stop]")]);
  const index = stops.findIndex((stop) => stop === document.activeElement);
  stops[index < 0 ? 0 : index + direction]?.focus();
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (event.target === field) {
    if (event.key !== "Escape") return;
    field.value = "";
    field.blur();
    search(0);
  } else if (event.target instanceof HTMLInputElement) {
    return;
  } else if (event.key === "/") {
    field.focus();
    field.select();
  } else if (event.key === "j" || event.key === "k") {
    step(event.key === "j" ? 1 : -1);
  } else {
    return;
  }
  event.preventDefault();
}

/** Choosing the system's own theme means following the system again. */
function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const theme = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  root.dataset.theme = theme === system ? "" : theme;
  localStorage.setItem("canaryd-theme", root.dataset.theme);
}

field.addEventListener("input", () => search(TYPING_MS));
form.addEventListener("submit", (event) => {
  event.preventDefault();
  search(0);
});
window.addEventListener("popstate", () => {
  field.value = searchInAddress();
  refreshIn(0);
});
document.addEventListener("keydown", onKey);
document.addEventListener("visibilitychange", () => {
  checkAge();
  if (!document.hidden) refreshIn(0);
});
find("#theme").addEventListener("click", switchTheme);
find("#theme").hidden = find("#pulse").hidden = false;
localize(live);
setInterval(checkAge, 1_000);
refreshLater();
// Last, since a browser that forbids storage throws here.
root.dataset.theme = localStorage.getItem("canaryd-theme") ?? "";
