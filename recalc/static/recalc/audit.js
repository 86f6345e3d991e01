// Follows an audit until it has finished.
import { poll, showAgain, slower } from "./live.js";

const underWay = () => document.querySelector("#recalc-under-way");
let pauseMs = 500;

poll(underWay() && pauseMs, async () => {
  await showAgain("#recalc-audit");
  return underWay() && (pauseMs = slower(pauseMs));
});
