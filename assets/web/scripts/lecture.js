// Keys for the front of a room: Escape leaves an enlarged plot, and the arrows turn a lesson's steps.

const ARROWS = {ArrowLeft: -1, ArrowRight: 1}
const CLICKER = {PageUp: -1, PageDown: 1}

export function setup(page) {
  const find = (selector) => page.root.querySelector(selector)
  // In a notebook, the keys belong to the other cells too.
  const keyboard = page.model.own_address ? document : page.root

  page.listen(keyboard, "keydown", (event) => {
    if (event.altKey || event.ctrlKey || event.metaKey || event.shiftKey) return
    if (find(":popover-open, dialog[open]")) return
    const back = find(".stage .enlarge")
    if (event.key == "Escape" && back) {
      back.focus()
      back.click()
    }
    const turn = ARROWS[event.key] ?? (find("[data-presenter]") && CLICKER[event.key])
    const inControl = event.composedPath()[0].matches("input:not([type=checkbox]), select, textarea")
    if (!turn || !find("[data-view=lessons]") || inControl && event.key in ARROWS) return
    event.preventDefault()
    page.link.act("turn", turn)
  })

  // A new step is read from its top, and a button that vanishes hands the focus on.
  let place, held
  page.listen(page.root, "focusin", ({target}) => { held = target })
  page.listen(page.root, "drawn", () => {
    const heading = find("[data-place]")
    if (heading?.dataset.place != place) {
      for (const pane of heading ? page.root.querySelectorAll("main, .story") : []) pane.scrollTop = 0
      if (held && !held.isConnected) heading?.focus({preventScroll: true})
      place = heading?.dataset.place
    }
    if (held?.matches("[hidden] [data-action=unpin]")) find("[data-action=pin]").focus()
    if (held?.matches(".enlarge") && !held.isConnected) find(`.enlarge[value=${held.value}]`)?.focus()
  })
}
