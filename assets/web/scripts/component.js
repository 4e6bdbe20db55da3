// The browser's half of components/component.py.
//
// An input or button with a `name` sends its value to the component that it stands in. One with a
// `data-action` sends it to the outermost component.

import {keepFromEchoing, markKnown} from "./lean.js"
import {Link} from "./link.js"
import {morph} from "./morph.js"
import styles from "./styles.js"

const RETRY_MS = 100
const sheet = new CSSStyleSheet()
sheet.replaceSync(styles)
const components = new WeakMap()  // by element

export function render(context) {
  new Component(context)
}

// Fires "drawn" whenever its HTML has changed. `root` is the element that holds that HTML.
export class Component extends EventTarget {
  #due = false
  #retry

  constructor({model, el}) {
    super()
    const shadow = el.getRootNode()
    this.model = model
    this.root = model.nested ? shadow.host : el
    components.get(this.root)?.ending.abort()  // Panel may render a component twice
    components.set(this.root, this)
    this.ending = new AbortController()
    model.on("remove", () => this.ending.abort())
    if (model.nested) this.#join(el)
    else this.#lead(shadow)

    keepFromEchoing(model.properties)
    // The answer is taken once the rest of its message has been applied.
    model.on("answered", () => queueMicrotask(() => {
      this.link.answered(model.answered)
      this.#follow()
    }))
    model.on("html", () => this.#drawSoon())
    model.on("objects", () => this.#draw())
    this.#draw()
    this.root.dataset.shown = ""
  }

  // Listens to anything, for as long as this component lasts.
  listen(target, type, listener, options) {
    target.addEventListener(type, listener, {signal: this.ending.signal, ...options})
  }

  #join(el) {
    el.className = ""
    el.style.display = "contents"
    el.replaceChildren(document.createElement("slot"))
    this.link = components.get(this.root.closest(".limitlab"))?.link
  }

  #lead(shadow) {
    const {model, root} = this
    shadow.adoptedStyleSheets = [sheet]
    root.classList.add("limitlab", ...model.css_classes.filter((name) => !name.startsWith("control-")))
    const retheme = () => root.dataset.theme = model.theme
    model.on("theme", retheme)
    retheme()
    this.link = new Link(model)
    if (!model.own_address) {
      this.link.send("shown", "", "")
      // A notebook would take a key in one of our controls for its own shortcut.
      this.listen(root, "keydown", (event) => event.stopPropagation())
    }

    const send = (kind, element, value) => {
      element.unsent = false
      const owner = components.get(element.closest("[data-shown]")).model
      if (element.dataset.action) this.link.act(element.dataset.action, value)
      else if (element.name) this.link.send(kind, element.name, value, owner)
    }
    const live = "[type=range], [type=search]"
    this.listen(root, "input", ({target}) => {
      if (target.matches(live)) send("slide", target, target.value)
      else if (target.type == "text") target.unsent = true
    })
    this.listen(root, "change", ({target}) => {
      if (!target.matches(live)) send("set", target, target.type == "checkbox" ? target.checked : target.value)
    })
    this.listen(root, "focusout", ({target}) => { target.unsent = false })
    this.listen(root, "click", ({target}) => {
      const button = target.closest("button")
      if (button) send("set", button, button.value)
    })
  }

  #drawSoon() {
    if (this.#due) return
    this.#due = true
    queueMicrotask(() => this.#draw())  // the children may change in the same message
  }

  #draw() {
    this.#due = false
    const children = this.model.get_child("objects")
    // Panel says "objects" when it has built them.
    const building = children.includes(undefined) || this.model.html.includes(`data-slot="${children.length}"`)
    this.root.toggleAttribute("data-building", building)
    clearTimeout(this.#retry)
    if (building) {
      // It may say so too early if they change twice, or before we listen. Then it is asked again.
      const ask = () => this.ending.signal.aborted || this.model.properties.objects.change.emit()
      this.#retry = setTimeout(ask, RETRY_MS)
      return
    }
    const tree = this.root.getRootNode()
    const focused = tree.activeElement
    const refusal = this.#own(".refusal")[0]?.textContent
    for (const child of children) child.dataset.child = ""
    this.model.objects.forEach(markKnown)
    morph(this.root, this.model.html, children)
    this.#follow()
    if (focused?.isConnected && tree.activeElement != focused) focused.focus({preventScroll: true})
    const message = this.#own(".refusal")[0]
    if (message?.textContent && message.textContent != refusal) message.scrollIntoView({block: "nearest"})
    this.dispatchEvent(new Event("drawn"))
    this.root.dispatchEvent(new Event("drawn", {bubbles: true}))
  }

  #own(selector) {
    const mine = (element) => element.parentNode.closest("[data-child], .limitlab") == this.root
    return [...this.root.querySelectorAll(selector)].filter(mine)
  }

  // An input that was used by hand no longer follows its HTML, and must, once it is out of the hand.
  #follow() {
    for (const input of this.#own("input:not([type=file], [data-keep] *)")) {
      if (input.unsent || this.link?.awaits(input.name || input.dataset.action)) continue
      input.checked = input.defaultChecked
      if (input.value != input.defaultValue) input.value = input.defaultValue
    }
  }
}
