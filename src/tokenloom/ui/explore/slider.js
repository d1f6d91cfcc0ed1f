// The control for a tokenizer's size: a slider with a tick for each merge that the text uses, and
// buttons that step between those merges. Most of them come early, so the scale is logarithmic.
class SizeSlider {
  static POSITIONS = 1000;

  // `resize(size, newest)` is called for each choice, with the full size as `undefined`. After a
  // step, `newest` is the id of the token that the merge made.
  constructor(element, resize) {
    this.element = element;
    this.range = element.querySelector("[type=range]");
    this.exact = element.querySelector("[type=number]");
    const choose = (size, newest) => {
      this.place(Math.min(Math.max(Math.round(size), this.smallest), this.largest));
      resize(this.size === this.largest ? undefined : this.size, newest);
    };
    this.range.oninput = () => choose(this.sizeAt(this.range.value));
    // Among small sizes, one position is less than one entry, and would be rounded back.
    this.range.onkeydown = (event) => {
      const step = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 }[event.key];
      if (!step) return;
      event.preventDefault();
      const distance = Math.abs(this.sizeAt(this.positionOf(this.size) + step) - this.size);
      choose(this.size + step * Math.max(distance, 1));
    };
    this.exact.onchange = () => choose(this.exact.valueAsNumber || this.largest);
    for (const button of element.querySelectorAll("[data-step]")) {
      button.onclick = () => {
        const step = this.steps[this.taken() - 1 + Number(button.dataset.step)];
        choose(step?.[0] ?? this.smallest, step?.[1]);
      };
    }
  }

  sizeAt(position) {
    return this.smallest * (this.largest / this.smallest) ** (position / SizeSlider.POSITIONS);
  }

  positionOf(size) {
    const share = Math.log(size / this.smallest) / Math.log(this.largest / this.smallest);
    return Math.round(share * SizeSlider.POSITIONS);
  }

  // Counts the text's merges that exist at the current size. Each step is [size, id].
  taken() {
    return this.steps.findLastIndex(([size]) => size <= this.size) + 1;
  }

  // Shows the server's answer. An answer to an earlier position must not pull the thumb back.
  show({ limits, steps, size }, isCurrent) {
    this.element.classList.toggle("one-size", !limits);
    if (!limits) return;
    [this.smallest, this.largest] = limits;
    this.steps = steps;
    const ticks = new Set(steps.map(([size]) => `M${this.positionOf(size)} 0v1`));
    this.element.querySelector("path").setAttribute("d", [...ticks].join(""));
    this.place(isCurrent ? size : (this.size ?? size));
  }

  // Sets the thumb, the number box and the step buttons to a size.
  place(size) {
    const position = this.positionOf(size);
    if (!this.range.matches(":active")) this.range.value = position;
    this.range.ariaValueText = `${size} entries`;
    this.range.style.setProperty("--filled", `${(100 * position) / SizeSlider.POSITIONS}%`);
    if (size !== this.size || !this.exact.matches(":focus")) this.exact.value = size;
    this.size = size;
    const [taken, all] = [this.taken(), this.steps.length];
    this.element.querySelector(".stepping").hidden = all === 0;
    this.element.querySelector("output").value = `merge ${taken} of ${all}`;
    this.element.querySelector("[data-step='-1']").disabled = taken === 0;
    this.element.querySelector("[data-step='1']").disabled = taken === all;
  }
}
