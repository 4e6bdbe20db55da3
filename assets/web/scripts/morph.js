// Makes an element hold some HTML, touching only what differs, so that focus, scrolling and a drag
// in progress survive. The inside of a `data-keep` element is left alone.

const parser = document.createElement("template")
const placed = new WeakSet()

// `children[i]` takes the place of the element that has `data-slot="i"`.
export function morph(element, html, children) {
  parser.innerHTML = html
  for (const child of children) placed.add(child)
  morphChildren(element, parser.content, children)
}

function morphChildren(parent, model, children) {
  const spare = [...parent.childNodes].filter((node) => !placed.has(node))
  const wanted = [...model.childNodes].map((node) => {
    if (node.dataset?.slot) return children[node.dataset.slot]
    const twin = spare.findIndex((old) => identity(old) == identity(node))
    const kept = twin < 0 ? node : spare.splice(twin, 1)[0]
    morphNode(kept, node, children)
    return kept
  })
  for (const node of [...parent.childNodes]) {
    if (!wanted.includes(node)) node.remove()
  }
  wanted.forEach((node, i) => {
    if (parent.childNodes[i] != node) parent.insertBefore(node, parent.childNodes[i] ?? null)
  })
}

function morphNode(node, model, children) {
  if (node == model) {
    for (const slot of node.querySelectorAll?.("[data-slot]") ?? []) slot.replaceWith(children[slot.dataset.slot])
  } else if (node.nodeType != Node.ELEMENT_NODE) {
    if (node.data != model.data) node.data = model.data
  } else {
    for (const name of node.getAttributeNames()) {
      if (!model.hasAttribute(name) && name != "open") node.removeAttribute(name)
    }
    for (const {name, value} of model.attributes) {
      if (node.getAttribute(name) !== value) node.setAttribute(name, value)
    }
    if (!node.hasAttribute("data-keep")) morphChildren(node, model, children)
  }
}

function identity(node) {
  return `${node.nodeName} ${node.dataset?.keep ?? ""}`
}
