// Gives an element new HTML, touching only the nodes that differ. The browser then lays out only
// the lines that changed, and the focus and scroll positions stay where they are.
function redraw(element, html) {
  if (element.drawn === html) return;
  const wanted = document.createElement("template");
  wanted.innerHTML = element.drawn = html;
  patchChildren(element, wanted.content);
}

function patchChildren(parent, wanted) {
  const [olds, news] = [[...parent.childNodes], [...wanted.childNodes]];
  for (const extra of olds.splice(news.length)) extra.remove();
  parent.append(...news.splice(olds.length));
  olds.forEach((old, at) => patch(old, news[at]));
}

function patch(node, wanted) {
  if (node.isEqualNode(wanted)) return;
  if (node.nodeName !== wanted.nodeName || node.nodeType === Node.TEXT_NODE) {
    node.replaceWith(wanted);
    return;
  }
  for (const name of new Set([...node.getAttributeNames(), ...wanted.getAttributeNames()])) {
    const value = wanted.getAttribute(name);
    // A token gets a tabindex when it is chosen. Removing that would take away its focus.
    if (value === null && name !== "tabindex") node.removeAttribute(name);
    if (value !== null && value !== node.getAttribute(name)) node.setAttribute(name, value);
  }
  patchChildren(node, wanted);
}
