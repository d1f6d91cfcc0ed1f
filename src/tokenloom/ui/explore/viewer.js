// The browser's half of the Explore viewer. It owns the state (see state.py) while the user works,
// and the server answers each change with a payload (see viewer.py). Only one change is on its way
// at a time, so fast typing never builds a queue.
const PLACEHOLDERS = {
  text: "Type or paste here. The tokens follow as you type.",
  ids: "Paste ids to decode them, such as [512, 77, 1033].",
  chat: "Start each message with system:, user: or assistant:. Or paste a JSON list of them.",
  template: "A Jinja chat template. While this is empty, each tokenizer uses its own.",
};
const LABELS = { text: "Text to split", ids: "Ids to decode", chat: "Messages", template: "Chat template" };
const NO_DETAILS =
  `<p class="tl-empty">Choose a token to see its bytes and the merges that built it.</p>`;
const RESEND_MS = 5000;

class Viewer {
  columns = new Map();

  constructor(root) {
    this.root = root;
    this.find = (selector) => root.querySelector(selector);
    this.editor = this.find("textarea");
    linkTokens(root);
    this.editor.oninput = () => {
      const typed = this.editor.value.toWellFormed();
      const { tab } = this.state;
      this.change({ [tab]: typed, ...(tab === "text" && { source: "", ids: null }) });
    };
    for (const tab of root.querySelectorAll(".tab")) {
      tab.onclick = () => this.openTab(tab.dataset.tab);
    }
    for (const button of root.querySelectorAll("[data-turn]")) {
      button.onclick = () => this.turnTo(this.state.page + Number(button.dataset.turn));
    }
    this.find(".pager input").onchange = ({ target }) => this.turnTo(target.valueAsNumber || 1);
    this.find(".other-domain").onclick = () => this.setTrigger("domain", this.payload.otherDomain[0]);
    this.find(".link").onclick = () => {
      this.owesLink = true;
      if (this.root.ariaBusy !== "true") this.copyLink();
    };
    this.find(".details").onclick = ({ target }) => {
      const node = target.closest("[data-token]");
      if (node) this.change({ chosen: [this.state.chosen[0], [Number(node.dataset.token)]] });
    };
  }

  // Applies a change, and sends it unless an answer is awaited that is not yet overdue.
  change(changes) {
    this.state = { ...this.state, ...changes, serial: this.state.serial + 1 };
    this.find(".source").textContent = this.state.tab === "text" ? this.state.source : "";
    if (Date.now() - this.sentAt > RESEND_MS) this.send();
  }

  send() {
    this.sentAt = Date.now();
    this.root.ariaBusy = true;
    this.setStateValue("state", this.state);
  }

  openTab(tab) {
    this.change({ tab, chosen: null });
    this.fillEditor();
  }

  // The link comes from the server, so it waits for the answer to the last change.
  copyLink() {
    this.owesLink = false;
    copyText(`${location.origin}${location.pathname}?${this.payload.link}`);
    const button = this.find(".link");
    button.textContent = this.payload.isTooLongForLink ? "Copied, without the text" : "Copied";
    setTimeout(() => (button.textContent = "Copy link"), 2500);
  }

  turnTo(page) {
    this.change({ page: Math.min(Math.max(Math.round(page), 1), this.payload.pages) });
    for (const text of this.root.querySelectorAll(".tl-text")) text.scrollTo(0, 0);
  }

  fillEditor() {
    const open = this.state.tab;
    const value = this.state[open] ?? this.payload.untyped[open] ?? "";
    // Assigning even the same value would move the caret.
    if (this.editor.value !== value) this.editor.value = value;
    this.editor.placeholder = PLACEHOLDERS[open];
    this.editor.ariaLabel = LABELS[open];
    this.find(".source").textContent = this.state.tab === "text" ? this.state.source : "";
    for (const tab of this.root.querySelectorAll(".tab")) {
      tab.ariaPressed = tab.dataset.tab === open;
    }
  }

  // Draws the server's answer, and sends the state again if it has changed in the meantime.
  show(payload) {
    const isFirst = !this.payload;
    this.payload = payload;
    // A restart of the app takes the viewer off the page, and the server then needs its state.
    const last = window.tokenloomViewer?.state;
    if (isFirst && last?.session !== payload.state.session) this.state = last;
    window.tokenloomViewer = this;
    if (payload.state.edition !== this.state?.edition) {
      const { edition, session, serial } = payload.state;
      const forgotten = this.state && session !== this.state.session;
      this.state = forgotten
        ? { ...this.state, edition, session, serial: serial + 1 }
        : payload.state;
      this.fillEditor();
    }
    const isCurrent = payload.state.serial === this.state.serial;
    if (isCurrent) {
      this.state = payload.state;
      this.sentAt = 0;
      this.root.ariaBusy = false;
      if (this.state[this.state.tab] === null) this.fillEditor();
      if (this.owesLink) this.copyLink();
    } else {
      this.send();
    }
    this.root.dataset.columns = payload.columns.length;
    this.showColumns(isCurrent);
    this.showPager();
    const other = this.find(".other-domain");
    other.hidden = !payload.otherDomain;
    other.textContent = `This looks like ${payload.otherDomain?.[1]}. Switch to it`;
    this.editor.wrap = payload.isCode && payload.state.tab === "text" ? "off" : "soft";
    redraw(this.find(".details"), payload.details || NO_DETAILS);
  }

  showColumns(isCurrent) {
    const references = this.payload.columns.map((column) => column.reference);
    if (JSON.stringify(references) !== JSON.stringify([...this.columns.keys()])) {
      this.columns = new Map(references.map((name) => [name, this.newColumn(name)]));
      this.find(".columns").replaceChildren(...[...this.columns.values()].map((c) => c.element));
    }
    const [chosenIn, chosenIds] = this.payload.state.chosen ?? [];
    for (const shown of this.payload.columns) {
      const column = Object.assign(this.columns.get(shown.reference), { ids: shown.ids });
      const before = drawnText(column.element);
      redraw(column.element.querySelector(".drawn"), shown.html);
      if (this.payload.pages === 1 && this.editor.matches(":focus")) {
        showEdit(column.element, before);
      }
      column.slider.show(shown, isCurrent);
      column.element.querySelector(".copy").hidden = !shown.ids.length;
      markTokens(column.element, shown.reference === chosenIn ? chosenIds : []);
      if (isCurrent && column.seeksChosen) {
        column.seeksChosen = false;
        const first = column.element.querySelector(".tl-chip.chosen");
        if (first) reveal(first);
      }
    }
  }

  showPager() {
    const { pages, state } = this.payload;
    this.find(".pager").hidden = pages === 1;
    this.find(".pager input").value = state.page;
    this.find(".pager span").textContent = `of ${pages.toLocaleString("en")}`;
    this.find("[data-turn='-1']").disabled = state.page === 1;
    this.find("[data-turn='1']").disabled = state.page === pages;
  }

  newColumn(reference) {
    const element = this.find("template").content.firstElementChild.cloneNode(true);
    const slider = new SizeSlider(element.querySelector(".sizing"), (size, newest) => {
      const sizes = { ...this.state.sizes, [reference]: size };
      const chosen = newest === undefined ? null : [reference, [newest]];
      column.seeksChosen = chosen !== null;
      this.change({ sizes, chosen });
    });
    const column = { element, slider };
    element.querySelector(".drawn").onclick = ({ target }) => {
      const item = target.closest("[data-chip]");
      if (!item) return;
      const all = element.querySelectorAll(`.tl-id[data-chip="${item.dataset.chip}"]`);
      const ids = item.matches(".tl-id") ? [item] : [...all];
      this.change({ chosen: [reference, ids.map((id) => Number(id.textContent))] });
    };
    const copy = element.querySelector(".copy");
    copy.onclick = () => {
      copyText(`[${column.ids.join(", ")}]`);
      copy.focus();
      copy.textContent = "Copied";
      setTimeout(() => (copy.textContent = "Copy ids"), 1500);
    };
    return column;
  }
}

const chipsIn = (column) => [...column.querySelectorAll(".tl-chip")];
const drawnText = (column) => chipsIn(column).map((chip) => chip.textContent).join("");

// Scrolls a column to the edit. Preparing moves text about, so the caret's position is of no use:
// the edit ends where the drawn text stops differing from `before`.
function showEdit(column, before) {
  const after = drawnText(column);
  if (after === before) return;
  let [start, end] = [0, after.length];
  while (after[start] === before[start]) start++;
  const growth = after.length - before.length;
  while (end > start + Math.max(growth, 0) && after[end - 1] === before[end - 1 - growth]) end--;
  const edited = chipsIn(column).find((chip) => (end -= chip.textContent.length) <= 0);
  if (edited) reveal(edited);
}

// Marks every place where one of these tokens occurs.
function markTokens(column, ids) {
  const items = [...column.querySelectorAll(ids.length ? "[data-chip]" : ".chosen")];
  const found = items.filter((item) => item.matches(".tl-id") && ids.includes(+item.textContent));
  const chips = new Set(found.map((item) => item.dataset.chip));
  for (const item of items) item.classList.toggle("chosen", chips.has(item.dataset.chip));
}

// Copies without navigator.clipboard, which is missing when the app is shared over plain HTTP.
function copyText(text) {
  const fill = (event) => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", fill, { once: true });
  document.execCommand("copy");
}

// Streamlit calls this with each new payload.
export default function ({ parentElement, data, setStateValue, setTriggerValue }) {
  const root = parentElement.querySelector(".viewer");
  root.viewer ??= new Viewer(root);
  Object.assign(root.viewer, { setStateValue, setTrigger: setTriggerValue });
  root.viewer.show(data[0]);
}
