// Keeps an open page true. It asks for the same page again, and swaps only the parts whose `data-state` has changed,
// so the focus and a half-typed comment stay. Every page works without it.
const POLL_MS = 3000;
const source = document.querySelector("[data-follow]")?.dataset.follow;

function startClocks() {
  for (const clock of document.querySelectorAll("[data-seconds]:not([data-ends])")) {
    clock.dataset.ends = Date.now() + clock.dataset.seconds * 1000;
  }
}

function tick() {
  for (const clock of document.querySelectorAll("[data-ends]")) {
    const seconds = Math.max(0, Math.round((clock.dataset.ends - Date.now()) / 1000));
    clock.textContent = `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")} left`;
  }
}

function swap(fresh) {
  const focused = document.activeElement?.id;
  for (const part of document.querySelectorAll("[data-state]")) {
    const next = fresh.getElementById(part.id);
    if (next && next.dataset.state !== part.dataset.state) {
      part.replaceChildren(...next.childNodes);
      part.dataset.state = next.dataset.state;
    }
  }
  document.title = fresh.title;
  if (fresh.querySelector("#outcome[data-state='final']")) document.getElementById("outcome").scrollIntoView({ block: "nearest" });
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  startClocks();
  tick();
}

async function pageOf(response) {
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

async function poll() {
  let trouble = "";
  try {
    const response = await fetch(source, { headers: { "Desk-Poll": "1" }, signal: AbortSignal.timeout(15000) });
    if (response.status === 401) {
      trouble = "Your sign-in has ended, so this page may be out of date. Reload it to sign in again.";
    } else if (response.status === 403 || response.status === 404) {
      const refusal = await pageOf(response); // it is no longer this person's to see
      document.querySelector("main").replaceWith(refusal.querySelector("main"));
      return;
    } else if (!response.ok) {
      throw new Error(response.statusText);
    } else {
      swap(await pageOf(response));
    }
  } catch {
    trouble = "The desk is not answering, so this page may be out of date. It keeps trying.";
  }
  const notice = document.getElementById("trouble");
  if (notice.textContent !== trouble) notice.textContent = trouble;
  if (document.querySelector("[data-state='final']") === null) setTimeout(poll, POLL_MS);
}

if (source && document.querySelector("[data-state='final']") === null) {
  startClocks();
  tick();
  setInterval(tick, 1000);
  setTimeout(poll, POLL_MS);
}
