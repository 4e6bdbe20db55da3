// Keeps the page's HTML as the server wrote it, touching only what differs, so that focus,
// scrolling and a drag in progress survive. The inside of a `data-keep` element is left alone.

export function setup(page) {
  const html = new Map()
  const shown = new WeakMap()
  const parser = document.createElement("template")

  function fill(element) {
    const wanted = html.get(element.dataset.region)
    if (shown.get(element) === wanted) return
    shown.set(element, wanted)
    parser.innerHTML = wanted
    morphChildren(element, parser.content)
  }

  function fillAll(element) {
    fill(element)
    for (const inner of element.querySelectorAll("[data-region]")) {
      if (element.contains(inner)) fillAll(inner)
    }
  }

  function morphChildren(parent, model) {
    const old = [...parent.childNodes]
    const wanted = [...model.childNodes]
    wanted.forEach((node, i) => {
      if (!old[i]) parent.append(node)
      else if (identity(old[i]) != identity(node)) old[i].replaceWith(node)
      else morph(old[i], node)
    })
    for (const node of old.slice(wanted.length)) node.remove()
  }

  function morph(node, model) {
    if (node.nodeType != Node.ELEMENT_NODE) {
      if (node.data != model.data) node.data = model.data
      return
    }
    for (const name of node.getAttributeNames()) {
      if (!model.hasAttribute(name)) node.removeAttribute(name)
    }
    for (const {name, value} of model.attributes) {
      if (node.getAttribute(name) !== value) node.setAttribute(name, value)
    }
    if (!node.matches("[data-region], [data-keep]")) morphChildren(node, model)
    const inHand = node.unsent || node.type == "range" && page.awaits(node.name)
    if (node.matches("input:not([type=file])") && !inHand) follow(node)
  }

  // An edit that a later event undoes within one frame changes no HTML, yet must leave its control.
  const edited = new Set()
  page.root.addEventListener("input", ({target}) => target.name && edited.add(target.name))

  function followAnswered() {
    for (const name of edited) {
      const inputs = [...page.root.querySelectorAll(`input[name="${name}"]`)]
      if (page.awaits(name) || inputs.some((input) => input.unsent)) continue
      inputs.forEach(follow)
      edited.delete(name)
    }
  }

  page.root.dataset.region = "shell:"
  page.on("regions", (regions) => {
    for (const [name, text] of Object.entries(regions)) html.set(name, text)
    const focused = page.root.getRootNode().activeElement
    fillAll(page.root)
    followAnswered()
    if (focused?.name && !focused.isConnected) refocus(page.root, focused)
  })
}

function follow(input) {
  input.checked = input.defaultChecked
  if (input.value != input.defaultValue) input.value = input.defaultValue
}

function identity(node) {
  return `${node.nodeName} ${node.dataset?.region} ${node.dataset?.canvas}`
}

function refocus(root, lost) {
  const twins = [...root.querySelectorAll("[name]")].filter((other) => other.name == lost.name)
  twins.find((other) => other.type == lost.type && other.value == lost.value)?.focus()
}
