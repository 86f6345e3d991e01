// Names two of the admin's own controls for screen readers, which its templates leave no block for.
document.querySelector("#searchbar")?.setAttribute("aria-label", "Search");
addEventListener("load", () => {
  for (const icon of document.querySelectorAll(".search-label-icon")) icon.role = "img";
});
