// After a restart or a lost connection, waits for the server and reopens the page. The address
// holds the experiment. The pins, and what the visitor did meanwhile, wait in the tab's storage.

const RETRY_MS = 1000  // and as much again at random, so that a class does not return at once
const TIMEOUT_MS = 10_000
const KEY = "limitlab unfinished"

async function answers() {
  try {
    return (await fetch(location.href, {signal: AbortSignal.timeout(TIMEOUT_MS)})).ok
  } catch {
    return false
  }
}

export function setup(page) {
  if (!document.getElementById("limitlab")) return  // a notebook looks after its own kernel
  let pins = []
  page.on("pins", (addresses) => pins = addresses)

  try {
    const unfinished = JSON.parse(sessionStorage.getItem(KEY)) ?? []
    sessionStorage.removeItem(KEY)
    for (const event of unfinished) page.send(...event)
  } catch {}  // the browser forbids storage, and the address is all that comes back

  async function reopen() {
    if (page.lost) return
    page.lost = true
    page.root.dataset.state = "lost"
    page.say("Connection lost. Reconnecting…")
    do await new Promise((done) => setTimeout(done, RETRY_MS * (1 + Math.random())))
    while (!await answers())
    const repin = pins.map((address) => ["action", "repin", address])
    try {
      sessionStorage.setItem(KEY, JSON.stringify([...repin, ...page.unanswered]))
    } finally {
      location.reload()
    }
  }

  page.root.addEventListener("silence", reopen)
  for (const held of Bokeh.documents) held.on_event("connection_lost", reopen)
}
