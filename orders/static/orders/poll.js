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
