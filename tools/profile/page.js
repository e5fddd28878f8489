// SPDX-License-Identifier: MIT
"use strict";
const flame = document.getElementById("flame");

// Widths are shares of the parent, so widening a box and its callers rescales all above it.
function zoom(target) {
  for (const box of flame.querySelectorAll(".box")) {
    const onPath = box.contains(target);
    box.classList.toggle("zoomed", onPath);
    box.classList.toggle("aside", !onPath && !target.contains(box));
  }
}

function describe(event) {
  document.getElementById("status").textContent = event.target.title;
}

flame.addEventListener("click", (event) => {
  if (event.target.matches("button")) zoom(event.target.parentElement);
});
flame.addEventListener("mouseover", describe);
flame.addEventListener("focusin", describe);
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") zoom(flame);
});
