// Offers the regions of whichever country is chosen.
import { get } from "../recalc/live.js";

const region = document.querySelector("[data-regions-url]");
const country = document.querySelector("#id_country");
let offeredFor = country?.querySelector("[selected]")?.value ?? "";

// `chosen` is the region to keep, as [code, name].
async function offer(chosen) {
  const asked = (offeredFor = country.value);
  region.length = 1;
  if (chosen?.[0]) region.add(new Option(chosen[1], chosen[0], false, true));
  const response = await get(`${region.dataset.regionsUrl}?country=${encodeURIComponent(asked)}`);
  const { regions } = await response.json();
  if (country.value !== asked) return;
  const { value } = region;
  region.replaceChildren(region[0], ...regions.map(([code, name]) => new Option(name, code)));
  region.value = value;
}

function remember() {
  history.replaceState({ region: [region.value, region.selectedOptions[0].text] }, "");
}

if (region && country) {
  country.addEventListener("change", () => {
    offer();
    remember();
  });
  region.addEventListener("change", remember);
  // After Back, a browser restores the country, but not a region that the page did not come with.
  addEventListener("pageshow", () => {
    if (country.value !== offeredFor) offer(history.state?.region);
  });
}
