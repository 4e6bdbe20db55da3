// The browser's half of components/component.py.
//
// An input or button with a `name` sends its value to the component that it stands in. One with a
// `data-action` sends it to the outermost component.

import {Link} from "limitlab/link"
import {morph} from "limitlab/morph"
import styles from "limitlab/styles"

const sheet = new CSSStyleSheet()
sheet.replaceSync(styles)
const components = new WeakMap()  // by element

export function render(context) {
  new Component(context)
}

// Fires "drawn" whenever its HTML has changed. `root` is the element that holds that HTML.
export class Component extends EventTarget {
  #listeners = new Map()
  #due = false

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

    model.on("msg:custom", (message) => {
      const [name, value] = JSON.parse(message)
      if (!this.ending.signal.aborted) this.#listeners.get(name)?.(value)
    })
    // The answer comes last in a message, and is taken once the message has been applied.
    this.on("answered", (number) => queueMicrotask(() => {
      this.link.answered(number)
      this.#follow()
    }))
    model.on("html", () => this.#drawSoon())
    model.on("objects", () => this.#draw())
    this.#draw()
    this.root.dataset.shown = ""
  }

  // Takes what the server sends with `tell(name, value)`.
  on(name, listener) {
    this.#listeners.set(name, listener)
  }

  // Listens to anything, for as long as this component lasts.
  listen(target, type, listener, options) {
    target.addEventListener(type, listener, {signal: this.ending.signal, ...options})
  }

  #join(el) {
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
    const building = children.includes(undefined)  // Panel says "objects" when it has built them
    this.root.toggleAttribute("data-building", building)
    if (building) return
    const tree = this.root.getRootNode()
    const focused = tree.activeElement
    const refusal = this.#own(".refusal")[0]?.textContent
    for (const child of children) child.dataset.child = ""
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
