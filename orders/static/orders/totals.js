// Follows totals: quickly while some are pending, and slowly otherwise.
import { poll, slower } from "../recalc/live.js";

const FIRST_PAUSE_MS = 250;
const IDLE_PAUSE_MS = 2000;

export function followTotals(refresh, isOver = () => false) {
  let pendingPauseMs = FIRST_PAUSE_MS;

  function nextPause() {
    if (isOver()) return 0;
    const pending = document.querySelector(".badge.pending");
    pendingPauseMs = pending ? slower(pendingPauseMs) : FIRST_PAUSE_MS;
    return pending ? pendingPauseMs : IDLE_PAUSE_MS;
  }

  poll(nextPause(), () => refresh().then(nextPause), (reached) => {
    document.querySelector("#out-of-touch").hidden = reached;
  });
}
