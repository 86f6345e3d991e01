// Keeps the listed orders as they are now. Rows neither come nor go, so a selection stays what it was.
import { get, show } from "../recalc/live.js";
import { followTotals } from "./totals.js";

const DELETED = { stage: "Deleted", total: "", state: "" };

const url = document.querySelector("#order-pages").dataset.totalsUrl;
const cells = [...document.querySelectorAll("[data-order]")];
const listed = new Map(cells.map((cell) => [cell.dataset.order, cell.closest("tr")]));

followTotals(async () => {
  const { rows, outage } = await (await get(`${url}?ids=${[...listed.keys()]}`)).json();
  show(document.querySelector("#outage"), outage);
  for (const [id, row] of listed) {
    for (const [column, html] of Object.entries(rows[id] ?? DELETED)) {
      show(row.querySelector(`.field-${column}`), html);
    }
  }
});
