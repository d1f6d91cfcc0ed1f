// Hover and keyboard behaviour for the panels that tokens.py draws.

// Scrolls a token or an id into view within its own box. Unlike scrollIntoView, this never moves
// the page under the pointer.
function reveal(element) {
  const MARGIN = 10;
  const box = element.closest(".tl-text, .tl-ids");
  const [inner, outer] = [element.getBoundingClientRect(), box.getBoundingClientRect()];
  if (inner.top < outer.top || inner.bottom > outer.bottom) {
    box.scrollTop += inner.top - outer.top - MARGIN;
  }
}

// Links each token to its ids and to the same text in the other panels, and a label to its jumps,
// by pointer and by keys.
function linkTokens(root) {
  const ITEMS = ".tl-chip, .tl-id";
  let [lit, jumps] = [[], []];

  const placeOf = (chip) => chip.dataset.place.split(" ").map(Number);
  const partsOf = (panel, number) => [...panel.querySelectorAll(`[data-chip="${number}"]`)];

  function linkedTo(item) {
    const home = item.closest(".tl-panel");
    const own = partsOf(home, item.dataset.chip);
    const [start, end] = placeOf(own[0]);
    const others = [...item.closest(".tl").querySelectorAll(".tl-panel")].flatMap((panel) => {
      if (panel === home) return [];
      const overlapping = [...panel.querySelectorAll(".tl-chip")].filter((chip) => {
        const [from, to] = placeOf(chip);
        return from < end && start < to;
      });
      return overlapping.flatMap((chip) => partsOf(panel, chip.dataset.chip));
    });
    return [...own, ...others];
  }

  function light({ target }) {
    const item = target.closest?.(ITEMS);
    for (const element of [...lit, ...jumps]) element.classList.remove("tl-lit", "tl-jump");
    const label = item?.dataset.label;
    const labelled = label ? item.closest(".tl-text").querySelectorAll("[data-label]") : [];
    jumps = [...labelled].filter((chip) => chip.dataset.label === label);
    for (const element of jumps) element.classList.add("tl-jump");
    lit = item ? linkedTo(item) : [];
    for (const element of lit) element.classList.add("tl-lit");
    const elsewhere = lit.filter((other) => !item.closest(".tl-text, .tl-ids").contains(other));
    elsewhere.reverse().forEach(reveal);
  }

  function move(event) {
    const box = event.target.closest?.(".tl-text, .tl-ids");
    if (!box) return;
    const items = [...box.querySelectorAll(ITEMS)];
    const at = items.indexOf(event.target);
    const line = event.target.closest(".tl-line");
    const firstOn = (other) => (line ? other?.querySelector(ITEMS) : items[0]);
    const moves = {
      ArrowRight: () => items[at + 1],
      ArrowLeft: () => items[at - 1],
      ArrowDown: () => firstOn(line?.nextElementSibling),
      ArrowUp: () => firstOn(line?.previousElementSibling),
      Home: () => items[0],
      End: () => items.at(-1),
    };
    if (event.key === "Enter" || event.key === " ") {
      event.target.click();
    } else if (event.key in moves) {
      const next = moves[event.key]();
      next?.setAttribute("tabindex", "-1");
      next?.focus();
    } else {
      return;
    }
    // A notebook would take these keys as commands of its own.
    event.preventDefault();
    event.stopPropagation();
  }

  root.addEventListener("pointerover", light);
  // A clicked token takes the focus, so that the arrow keys go on from there.
  root.addEventListener("pointerdown", ({ target }) => {
    target.closest?.(ITEMS)?.setAttribute("tabindex", "-1");
  });
  root.addEventListener("focusin", light);
  root.addEventListener("keydown", move, true);
}
