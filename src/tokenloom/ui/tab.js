// The browser's half of state.py. sessionStorage belongs to one tab and survives a reload, so it
// holds the id under which the server keeps that tab's choices.
const KEY = "tokenloom-tab";
// The URL follows every keystroke in Explore, and Safari refuses more than ten changes a second.
const PAUSE_MS = 150;

// Streamlit adds to the history whenever the URL's parameters change. With one entry for each
// visit to a page, Back leaves the page and does not undo the last choice made on it.
function keepOneEntryForEachVisit() {
  if (Object.hasOwn(history, "pushState")) return;
  let [waiting, timer] = [null, null];
  const replace = () => {
    if (waiting?.pathname === location.pathname) history.replaceState({}, "", waiting);
    timer = waiting && setTimeout(replace, PAUSE_MS);
    waiting = null;
  };
  history.pushState = (state, title, url) => {
    const wanted = new URL(url, location.href);
    if (wanted.pathname === location.pathname) {
      waiting = wanted;
      if (!timer) replace();
    } else {
      if (waiting) history.replaceState({}, "", waiting);
      waiting = null;
      History.prototype.pushState.call(history, state, title, url);
    }
  };
}

const followsLink = () => performance.getEntriesByType("navigation")[0]?.type === "navigate";

export default function ({ data: [id, isKnown], setStateValue }) {
  keepOneEntryForEachVisit();
  if (isKnown) sessionStorage.setItem(KEY, id);
  else setStateValue("before", [sessionStorage.getItem(KEY), followsLink()]);
}
