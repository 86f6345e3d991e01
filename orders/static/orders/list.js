// Fills in the totals of the listed orders that are being recalculated.
import { get, poll, slower } from "./poll.js";

const url = document.querySelector("#order-pages").dataset.totalsUrl;
const pending = () => [...document.querySelectorAll("[data-order]:has(.pending)")];
let pauseMs = 400;

poll(pending().length && pauseMs, async () => {
  const cells = pending();
  const totals = await (await get(`${url}?ids=${cells.map((cell) => cell.dataset.order)}`)).json();
  for (const cell of cells) {
    const [figure, badge] = totals[cell.dataset.order] ?? ["", "Deleted"];
    cell.closest("tr").querySelector(".field-total").innerHTML = figure;
    cell.innerHTML = badge;
  }
  return pending().length && (pauseMs = slower(pauseMs));
});
