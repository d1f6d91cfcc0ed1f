// Saves a file that downloads.py has sent. Streamlit may draw one click's answer more than once.
export default function ({ data: [click, name, contents] }) {
  if (window.tokenloomDownload === click) return;
  window.tokenloomDownload = click;
  const text = atob(contents);
  const bytes = new Uint8Array(text.length).map((_, at) => text.charCodeAt(at));
  const href = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
