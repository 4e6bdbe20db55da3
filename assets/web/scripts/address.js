// Keeps the address and the state the same. Each change of place is a step in the history.

const PLACE = ["view", "lesson", "step", "enlarged"]
const REST_MS = 300  // of a slider. Safari refuses more than 100 changes of address in 30 s.

export function setup(page) {
  const {link, model} = page
  let wanted, written, timer

  const place = (query) => PLACE.map((name) => new URLSearchParams(query).get(name)).join()

  function write() {
    clearTimeout(timer)
    if (wanted == written) return
    const moved = written != null && place(wanted) != place(written)
    history[moved ? "pushState" : "replaceState"](null, "", wanted)
    written = wanted
  }

  function follow() {
    const query = model.address
    if (link.awaits("address") || query == wanted) return
    if (place(query) != place(wanted)) write()
    wanted = query
    clearTimeout(timer)
    if (link.lastKind == "slide") timer = setTimeout(write, REST_MS)
    else write()
  }

  page.writeAddress = write
  model.on("address", () => queueMicrotask(follow))
  link.addEventListener("change", follow)
  page.listen(window, "popstate", () => {
    wanted = written = null
    page.open(location.search)
  })

  // A number that is still in its box, or an edit that is still being made, belongs in the link.
  async function currentLink() {
    await link.settled()
    while (page.root.querySelector(".task:not([hidden])")) await new Promise((done) => setTimeout(done, 100))
    write()
    const url = new URL(location.href)
    if (!url.searchParams.get("model")?.startsWith("tab.")) return url.href
    if (url.searchParams.get("view") == "model") return null
    for (const name of ["model", "off"]) url.searchParams.delete(name)
    return url.href
  }

  page.listen(page.root, "click", async ({target}) => {
    if (!target.closest("[data-link]")) return
    const text = currentLink()
    // Safari lets only the click itself write, so the clipboard is given a promise.
    const blob = text.then((found) => found ? new Blob([found], {type: "text/plain"}) : Promise.reject())
    blob.catch(() => {})
    try {
      await navigator.clipboard.write([new ClipboardItem({"text/plain": blob})])
      page.say("Link copied", 2.5)
    } catch {
      if (await text) prompt("Copy this link:", await text)  // only https and localhost have a clipboard
      else page.say("No link can hold this model: download it", 6)
    }
  })
}
