// Filters and live updates. Every page reads well without them.
"use strict";

const REFRESH_MS = 2000;

// <input data-filter="SELECTOR"> hides what the selector matches, unless it has every word.
function filter() {
  for (const input of document.querySelectorAll("input[data-filter]")) {
    input.hidden = false;
    const words = input.value.toLowerCase().split(/\s+/).filter(Boolean);
    for (const item of document.querySelectorAll(input.dataset.filter)) {
      const text = words.length ? item.textContent.toLowerCase() : "";
      item.hidden = !words.every((word) => text.includes(word));
    }
  }
}

// Opens the step that a link points to.
function reveal() {
  const target = document.getElementById(location.hash.slice(1));
  if (!target) return;
  for (const folded of target.querySelectorAll("details")) folded.open = true;
  if (target instanceof HTMLDetailsElement) target.open = true;
}

// Each live element as the server last sent it, before the reader opened or filtered anything.
const sent = new WeakMap();

function remember(parent) {
  for (const element of parent.querySelectorAll("[data-live]")) sent.set(element, element.outerHTML);
}

// Leaves alone whatever has not changed, so that it keeps its scroll, selection and folds.
function update(shown, fresh) {
  const html = fresh.outerHTML;
  if (sent.get(shown) === html) return;
  if (shown.dataset.live === "list") {
    const items = [...fresh.children];
    items.forEach((item, index) => {
      if (shown.children[index]) return update(shown.children[index], item);
      sent.set(item, item.outerHTML);
      shown.append(item);
    });
    while (shown.children.length > items.length) shown.lastElementChild.remove();
    sent.set(shown, html);
  } else {
    sent.set(fresh, html);
    const opened = [...shown.querySelectorAll("details[open] > summary")].map((s) => s.textContent);
    for (const summary of fresh.querySelectorAll("summary")) {
      if (opened.includes(summary.textContent)) summary.parentElement.open = true;
    }
    if (shown.matches(".step") && shown.firstElementChild.open) fresh.firstElementChild.open = true;
    shown.replaceWith(fresh);
  }
}

async function refresh() {
  try {
    const response = document.hidden ? null : await fetch(location.href);
    if (response?.ok) {
      const page = new DOMParser().parseFromString(await response.text(), "text/html");
      const following = scrollY > 0 && innerHeight + scrollY >= document.body.scrollHeight - 8;
      for (const fresh of page.querySelectorAll("[id][data-live]")) {
        const shown = document.getElementById(fresh.id);
        if (shown) update(shown, fresh);
      }
      document.body.className = page.body.className;
      filter();
      if (following) scrollTo(0, document.body.scrollHeight);
    }
  } catch {
    // The server may be back by the next try.
  }
  if (document.body.classList.contains("live")) setTimeout(refresh, REFRESH_MS);
}

if (document.body.classList.contains("live")) {
  remember(document);
  setTimeout(refresh, REFRESH_MS);
}
filter();
reveal();
addEventListener("input", filter);
addEventListener("hashchange", reveal);
