// Keeps the dashboard live.
import { get, poll, show } from "./live.js";

const EVERY_MS = 2000;

async function refresh() {
  show(document.querySelector("#recalc-panels"), await (await get("?panels")).text());
  return EVERY_MS;
}

poll(EVERY_MS, refresh, (reached) => {
  document.querySelector("#recalc-offline").hidden = reached;
});
