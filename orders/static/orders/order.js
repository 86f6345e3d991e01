// The order page: live totals, new lines, and care for what has not been saved.
import { get, poll, slower } from "./poll.js";
import "./regions.js";

const FIRST_PAUSE_MS = 250;
const IDLE_PAUSE_MS = 3000;

const form = document.querySelector("#order_form");

function followTotals(panel) {
  let shown = "";
  let pendingPauseMs = FIRST_PAUSE_MS;

  function nextPause() {
    const { state } = panel.firstElementChild.dataset;
    if (state === "frozen" || state === "deleted") return 0;
    pendingPauseMs = state === "pending" ? slower(pendingPauseMs) : FIRST_PAUSE_MS;
    return state === "pending" ? pendingPauseMs : IDLE_PAUSE_MS;
  }

  async function refresh() {
    const html = await (await get(panel.dataset.url)).text();
    if (html !== shown) panel.innerHTML = shown = html;
    return nextPause();
  }

  poll(nextPause(), refresh, (reached) => {
    document.querySelector("#out-of-touch").hidden = reached;
  });
}

function offerNewLines(button) {
  const count = form.elements["lines-TOTAL_FORMS"];
  const rows = document.querySelector("#lines tbody");

  function checkRoom() {
    button.disabled = Number(count.value) >= Number(button.dataset.most);
    document.querySelector("#lines-full").hidden = !button.disabled;
  }

  button.addEventListener("click", () => {
    const row = document.querySelector("#new-line").innerHTML;
    rows.insertAdjacentHTML("beforeend", row.replaceAll("__prefix__", count.value++));
    rows.lastElementChild.querySelector("input").focus();
    rows.lastElementChild.scrollIntoView({ block: "center" });
    checkRoom();
  });
  checkRoom();
}

function guardUnsavedChanges() {
  let saving = false;
  form.addEventListener("input", ({ target }) => {
    if (target.form !== form) return;
    form.classList.add("unsaved");
    target.closest(".line")?.classList.add("edited");
  });
  form.addEventListener("submit", (event) => {
    // A double click would add the order, or its new lines, twice.
    if (saving) event.preventDefault();
    saving = true;
    setTimeout(() => (saving = false), 10000);
  });
  addEventListener("pageshow", () => (saving = false));
  addEventListener("beforeunload", (event) => {
    if (form.classList.contains("unsaved") && !saving) event.preventDefault();
  });
}

const panel = document.querySelector("#totals");
const addLine = document.querySelector("#add-line");
if (panel) followTotals(panel);
if (addLine) offerNewLines(addLine);
guardUnsavedChanges();
if (!document.querySelector(".notice.warning[role=alert]")) {
  form.querySelector("[aria-invalid]")?.focus();
}
