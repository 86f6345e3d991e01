// The order page: live totals, new lines, and care for what has not been saved.
import { get, show } from "../recalc/live.js";
import "./regions.js";
import { followTotals } from "./totals.js";

const form = document.querySelector("#order_form");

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
  form.addEventListener("submit", () => {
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
if (panel) {
  followTotals(
    async () => show(panel, await (await get(panel.dataset.url)).text()),
    () => ["frozen", "deleted"].includes(panel.firstElementChild.dataset.state),
  );
}
if (addLine) offerNewLines(addLine);
guardUnsavedChanges();
if (!document.querySelector(".notice.warning[role=alert]")) {
  form.querySelector("[aria-invalid]")?.focus();
}
