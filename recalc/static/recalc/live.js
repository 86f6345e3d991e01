// What a page needs to follow the server.

// Calls `step` again and again while the page is in view. It returns the next pause, or 0 to stop.
export async function poll(pauseMs, step, onContact = () => {}) {
  while (pauseMs) {
    await new Promise((resolve) => setTimeout(resolve, pauseMs));
    while (document.hidden) {
      await new Promise((resolve) => {
        document.addEventListener("visibilitychange", resolve, { once: true });
      });
    }
    try {
      pauseMs = await step();
      onContact(true);
    } catch {
      pauseMs = 3000;
      onContact(false);
    }
  }
}

export async function get(url) {
  // A redirect leads to the login page.
  const response = await fetch(url, { redirect: "error", signal: AbortSignal.timeout(10000) });
  if (!response.ok) throw new Error(response.statusText);
  return response;
}

// Most results come within a second. One that takes longer is asked for less and less often.
export function slower(pauseMs) {
  return Math.min(pauseMs * 1.15, 3000);
}

// Gives `shown` this content. What has not changed stays put, and so keeps the focus and selection.
export function show(shown, html) {
  if (document.querySelector("[data-sending]")) return;
  const fresh = document.createElement("template");
  fresh.innerHTML = html;
  const hadFocus = shown.contains(document.activeElement);
  patchChildren(shown, fresh.content);
  // The focused control is gone, so the keyboard goes on from where it was.
  if (hadFocus && !shown.contains(document.activeElement)) {
    shown.tabIndex = -1;
    shown.focus({ preventScroll: true });
  }
}

// Asks for this page again, and brings one part of it up to date.
export async function showAgain(selector) {
  const page = new DOMParser().parseFromString(await (await get(location.href)).text(), "text/html");
  show(document.querySelector(selector), page.querySelector(selector).innerHTML);
}

// A control never turns into another one under someone's finger.
function identity(node) {
  const label = node.matches?.("a, button") ? node.textContent : "";
  return [node.nodeName, node.id, node.classList?.[0], label].join();
}

function patchChildren(shown, fresh) {
  const wanted = [...fresh.childNodes];
  const spare = new Map();
  for (const node of shown.childNodes) {
    spare.set(identity(node), [...(spare.get(identity(node)) ?? []), node]);
  }
  const kept = wanted.map((node) => spare.get(identity(node))?.shift());
  for (const node of [...spare.values()].flat()) node.remove();
  let next = shown.firstChild;
  wanted.forEach((node, index) => {
    const own = kept[index] ?? node;
    if (own !== node) patch(own, node);
    // Moving a node takes its focus, so those before it make way instead.
    while (own !== next && own.contains(document.activeElement)) {
      const passed = next;
      next = next.nextSibling;
      passed.remove();
    }
    if (own === next) next = next.nextSibling;
    else shown.insertBefore(own, next);
  });
}

function patch(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  if (shown.nodeType !== Node.ELEMENT_NODE) {
    shown.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of shown.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) shown.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) shown.setAttribute(name, value);
  patchChildren(shown, fresh);
}
