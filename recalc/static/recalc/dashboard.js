// Keeps the dashboard live. Only panels that changed are replaced, so focus and selections survive.
"use strict";

const EVERY_MS = 2000;
const TIMEOUT_MS = 10000;

async function refresh() {
  // An expired login answers with a redirect.
  const options = { redirect: "error", signal: AbortSignal.timeout(TIMEOUT_MS) };
  const response = await fetch("?panels", options);
  if (!response.ok) throw new Error(response.statusText);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const panel of fresh.querySelectorAll("[data-panel]")) {
    const shown = document.querySelector(`[data-panel="${CSS.escape(panel.dataset.panel)}"]`);
    if (shown && !shown.isEqualNode(panel)) shown.replaceWith(panel);
  }
}

async function keepLive() {
  if (!document.hidden) {
    const live = await refresh().then(() => true, () => false);
    document.getElementById("recalc-offline").hidden = live;
  }
  setTimeout(keepLive, EVERY_MS);
}

setTimeout(keepLive, EVERY_MS);
