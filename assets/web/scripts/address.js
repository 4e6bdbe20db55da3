// Keeps the address and the state the same. Each change of place is a step in the history.

const PLACE = ["view", "lesson", "step", "enlarged"]
const REST_MS = 300  // of a slider. Safari refuses more than 100 changes of address in 30 s.

export function setup(page) {
  // In a notebook, the address is not ours.
  if (page.root.classList.toggle("embedded", !document.getElementById("limitlab"))) return
  let wanted, written, timer

  const place = (query) => PLACE.map((name) => new URLSearchParams(query).get(name)).join()

  function write() {
    clearTimeout(timer)
    if (wanted == written) return
    const moved = written != null && place(wanted) != place(written)
    history[moved ? "pushState" : "replaceState"](null, "", wanted)
    written = wanted
  }

  function open() {
    wanted = written = null
    page.send("open", "address", location.search)
  }

  page.on("address", (query) => {
    if (page.awaits("address") || query == wanted) return
    if (place(query) != place(wanted)) write()
    wanted = query
    clearTimeout(timer)
    if (page.lastKind == "slide") timer = setTimeout(write, REST_MS)
    else write()
  })
  addEventListener("popstate", open)
  open()

  page.root.addEventListener("click", async ({target}) => {
    if (!target.closest("[data-action=link]")) return
    write()
    try {
      await navigator.clipboard.writeText(location.href)
      page.say("Link copied")
      setTimeout(() => page.say(""), 2500)
    } catch {
      prompt("Copy this link:", location.href)  // only https and localhost have a clipboard
    }
  })
}
