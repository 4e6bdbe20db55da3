// The browser's half of views/explorer.py. Each of its parts gets the page in `setup(page)`.

import * as address from "limitlab/address"
import {Component} from "limitlab/component"
import * as dialog from "limitlab/export"
import * as files from "limitlab/files"
import * as keys from "limitlab/lecture"
import * as tab from "limitlab/tab"

class Page extends Component {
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
