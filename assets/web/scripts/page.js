// The browser's half of views/explorer.py. Each of its parts gets the page in `setup(page)`.

import * as address from "./address.js"
import {Component} from "./component.js"
import * as dialog from "./export.js"
import * as files from "./files.js"
import * as keys from "./lecture.js"
import * as tab from "./tab.js"

class Page extends Component {
  #listeners = new Map()

  constructor(context) {
    super(context)
    let heard = this.model.messages.at(-1)?.[0] ?? 0
    this.model.on("messages", () => {
      for (const [number, name, value] of this.model.messages) {
        if (number > heard && !this.ending.signal.aborted) this.#listeners.get(name)?.(value)
        heard = Math.max(heard, number)
      }
    })
  }

  // Takes what the server sends with `tell(name, value)`.
  on(name, listener) {
    this.#listeners.set(name, listener)
  }

  // Shows a few words in the header, for a while if `seconds` is given.
  say(words, seconds) {
    clearTimeout(this.saying)
    this.root.querySelector(".status")?.replaceChildren(words)
    if (seconds) this.saying = setTimeout(() => this.say(""), 1000 * seconds)
  }
}

export function render(context) {
  const page = new Page(context)
  const {link, model, root} = page
  root.classList.toggle("embedded", !model.own_address)

  function showState() {
    if (root.dataset.state == "late") page.say("")
    root.dataset.state = link.lost ? "lost" : link.unanswered.length ? "waiting" : model.busy ? "refining" : "ready"
  }
  model.on("busy", showState)
  link.addEventListener("change", showState)
  link.addEventListener("late", () => {
    if (link.lost) return
    root.dataset.state = "late"
    page.say("Waiting for the server…")
  })

  const dark = matchMedia("(prefers-color-scheme: dark)")
  // `query` is null where the address is not to be read.
  page.open = (query, kept = {}) => link.send("open", "address", JSON.stringify({query, kept, dark: dark.matches}))
  page.listen(dark, "change", () => page.open(null))
  for (const part of [files, dialog, keys, ...model.own_address ? [address, tab] : []]) part.setup(page)
  if (!model.own_address) page.open(null)
  keepViewInSight(page)
}

// Where the header is too narrow for all the views, the present one is scrolled to.
function keepViewInSight(page) {
  const resized = new ResizeObserver(([{target: row}]) => {
    const shown = row.querySelector("[aria-current]")
    row.scrollTo({left: shown.offsetLeft - row.offsetLeft - (row.clientWidth - shown.offsetWidth) / 2})
  })
  page.listen(page.root, "drawn", ({target}) => {
    if (!target.matches(".control-view")) return
    resized.disconnect()
    resized.observe(target.querySelector("nav"))  // which also reports its first size
  })
}
