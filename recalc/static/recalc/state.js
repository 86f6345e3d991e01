// Keeps each badge, and the values beside it, as the server has them.
(() => {
  const PENDING_MS = 700, SETTLED_MS = 4000, KEYS_AT_ONCE = 50;

  // Returns false if a value has changed that this page does not show as a plain field.
  function showValues(badge, values) {
    const shown = JSON.parse(badge.dataset.values);
    const scope = badge.closest("tr") ?? document;
    let complete = true;
    for (const [name, html] of Object.entries(values)) {
      if (html === shown[name]) continue;
      const cell = scope.querySelector(`td.field-${name}:not(:has(input)), th.field-${name} a, .field-${name} .readonly`);
      if (cell) cell.innerHTML = html; // escaped by the server
      else complete = false;
    }
    if (complete) badge.dataset.values = JSON.stringify(values);
    return complete;
  }

  function label(badge, state, text) {
    badge.dataset.state = state;
    if (badge.textContent !== text) badge.textContent = text;
  }

  async function update(badges) {
    const query = new URLSearchParams(badges.map((badge) => ["key", badge.dataset.key]));
    let rows;
    try {
      rows = await (await fetch(`${badges[0].dataset.url}?${query}`)).json();
    } catch {
      badges.forEach((badge) => label(badge, "unknown", "Unknown"));
      return;
    }
    for (const badge of badges) {
      const row = rows[badge.dataset.key];
      if (!row) label(badge, "unknown", "Deleted");
      else if (!showValues(badge, row.values)) label(badge, "unknown", "Changed: reload");
      else label(badge, row.state, row.state[0].toUpperCase() + row.state.slice(1));
    }
  }

  function schedule() {
    const pending = document.querySelector('.recalc-state[data-state="pending"]');
    setTimeout(async () => {
      const badges = document.hidden ? [] : [...document.querySelectorAll(".recalc-state")];
      while (badges.length) await update(badges.splice(0, KEYS_AT_ONCE));
      schedule();
    }, pending ? PENDING_MS : SETTLED_MS);
  }

  document.addEventListener("DOMContentLoaded", schedule);
})();
