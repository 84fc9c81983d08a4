// Paper cannot be unfolded, so everything opens for printing, and folds again afterwards.

let foldedLists = [];

function setPaper(isPrinting) {
  if (isPrinting === isOnPaper) return;
  isOnPaper = isPrinting;
  if (isPrinting) foldedLists = [...document.querySelectorAll("details:not([open])")];
  for (const list of foldedLists) list.open = isPrinting;
  if (byId("tree") && !byId("picture").classList.contains("screen")) draw();
}

addEventListener("beforeprint", () => setPaper(true));
addEventListener("afterprint", () => setPaper(matchMedia("print").matches));
matchMedia("print").addEventListener("change", (event) => setPaper(event.matches));
setPaper(matchMedia("print").matches);
