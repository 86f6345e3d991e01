// Keeps a review up to date, and makes sure that a change is seen before it is agreed to.
import { showAgain } from "../recalc/live.js";
import { followTotals } from "./totals.js";

const LOOK_AGAIN_MS = 1000;

const form = document.querySelector("form.review");
const figures = () => [...form.querySelectorAll("tbody :is(.field-total, [name=order])")];
const offer = () => figures().map((each) => each.value?.split(",")[0] ?? each.textContent).join();
let changedAt = -Infinity;

followTotals(async () => {
  const [before, wasOffered] = [offer(), form.querySelector("button")];
  await showAgain("#review");
  if (wasOffered && offer() !== before) changedAt = performance.now();
  if (changedAt > 0) document.querySelector("#updated").hidden = false;
});

// A click this soon was meant for what stood there before.
form.addEventListener("click", (event) => {
  if (event.target.matches("button") && performance.now() - changedAt < LOOK_AGAIN_MS) event.preventDefault();
});
