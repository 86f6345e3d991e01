// Offers the regions of whichever country is chosen.
import { get } from "./poll.js";

const region = document.querySelector("[data-regions-url]");
const country = document.querySelector("#id_country");

country?.addEventListener("change", async () => {
  if (!region) return;
  const chosen = country.value;
  region.length = 1;
  const response = await get(`${region.dataset.regionsUrl}?country=${encodeURIComponent(chosen)}`);
  const { regions } = await response.json();
  if (country.value !== chosen) return;
  region.replaceChildren(region[0], ...regions.map(([code, name]) => new Option(name, code)));
});
