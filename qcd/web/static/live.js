// Keeps Press and Alerts up to date without losing what a person is typing, and says so when it cannot.
"use strict";

const PATIENCE_MS = 4000;

const live = document.getElementById("live");
const lost = document.getElementById("lost");
const edited = new WeakSet();
let shown;
let heardAt = new Date();

live.addEventListener("input", (event) => edited.add(event.target));

// The old fields move into the new forms, which bring their own hidden ones. An alert that has resolved has no form
// any more, so its card stays for as long as it holds a note.
function carryFields(fresh, focused) {
  for (const field of live.querySelectorAll("input, select")) {
    if (!edited.has(field) && field !== focused) continue;
    if (!live.contains(field)) continue;
    const form = fresh.getElementById(field.form.id);
    const isSame = (other) => other.name === field.name && (field.type !== "checkbox" || other.value === field.value);
    if (form) [...form.elements].find(isSame)?.replaceWith(field);
    else if (field.name === "note" && field.value) fresh.prepend(field.closest(".card"));
  }
}

function show(html) {
  if (html === shown) return;
  shown = html;
  const fresh = Object.assign(document.createElement("template"), { innerHTML: html }).content;
  const focused = document.activeElement;
  const address = live.contains(focused) && focused.getAttribute("href");
  for (const details of live.querySelectorAll("details[open]")) fresh.getElementById(details.id)?.toggleAttribute("open");
  carryFields(fresh, focused);
  live.replaceChildren(fresh);
  const link = [...live.querySelectorAll("a")].find((link) => link.getAttribute("href") === address);
  (link ?? focused).focus({ preventScroll: true });
}

async function poll() {
  try {
    // From the origin, since fetch refuses a path relative to an address that holds the password.
    const answer = await fetch(location.origin + live.dataset.address, { signal: AbortSignal.timeout(PATIENCE_MS) });
    if (!answer.ok) throw new Error(answer.statusText);
    show(await answer.text());
    heardAt = new Date();
    lost.hidden = true;
  } catch {
    if (lost.hidden) lost.querySelector("time").textContent = heardAt.toLocaleString();
    lost.hidden = false;
  }
  setTimeout(poll, live.dataset.everyMs);
}

poll();
