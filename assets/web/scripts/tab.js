// What the browser's tab keeps, so that nothing is lost in a reload or with the connection.
//
// The address holds the experiment. The tab's storage holds the pins, the model's history, the
// models that are too large for an address, and the events that the server has not answered.

const RETRY_MS = 1000  // and as much again at random, so that a class does not return at once
const TIMEOUT_MS = 10_000
const STATE = "limitlab-state"
const MODELS = "limitlab-model"  // a line for each: its key, a space, and its packed text

// A browser may forbid storage, or have no room in it.
function read(key) {
  try {
    return sessionStorage.getItem(key)
  } catch {
    return null
  }
}

function write(key, text) {
  try {
    sessionStorage.setItem(key, text)
    return true
  } catch {
    return false
  }
}

export function setup(page) {
  keepModels(page)
  resume(page)
  reconnect(page)
}

function resume(page) {
  const {link, model} = page
  const reloaded = performance.getEntriesByType("navigation")[0]?.type != "navigate"
  const {kept, events} = reloaded && JSON.parse(read(STATE)) || {kept: {}, events: []}
  page.open(location.search, kept)
  for (const event of events) link.send(...event)

  page.listen(window, "pagehide", () => {
    // A download is not repeated, and a file that was still being read is, unless it went in parts.
    const again = ([kind, name]) => kind != "open" && !["export", "save_plot"].includes(name) && !name.endsWith("_part")
    const events = [...page.reading(), ...link.unanswered.filter(again)]
    const state = {kept: model.kept ? JSON.parse(model.kept) : kept, events}
    if (write(STATE, JSON.stringify(state))) return
    write(STATE, JSON.stringify({...state, events: events.filter(([, name]) => name != "model_open")}))
  })
}

function keepModels(page) {
  const lines = () => read(MODELS)?.split("\n") ?? []
  page.on("model_wanted", (key) => {
    page.link.act("model_restore", lines().find((line) => line.startsWith(`${key} `))?.split(" ")[1] ?? "")
  })
  page.on("model_kept", ([key, packed]) => {
    const kept = [`${key} ${packed}`, ...lines().filter((line) => !line.startsWith(`${key} `))]
    while (kept.length && !write(MODELS, kept.join("\n"))) kept.pop()  // the oldest makes room
    if (!kept.length) page.say("The browser has no room for this model. Download it before you reload.")
  })
}

async function answers() {
  try {
    return (await fetch(location.pathname, {signal: AbortSignal.timeout(TIMEOUT_MS)})).ok
  } catch {
    return false
  }
}

// After a restart or a lost connection, waits for the server and reloads.
function reconnect(page) {
  async function reopen() {
    if (page.link.lost) return
    page.link.lost = true
    page.writeAddress()
    page.root.dataset.state = "lost"
    page.say("Connection lost. Reconnecting…")
    do await new Promise((done) => setTimeout(done, RETRY_MS * (1 + Math.random())))
    while (!await answers())
    // Leaving a box or a cell sends what is being typed in it.
    page.root.getRootNode().activeElement?.blur()
    page.root.querySelector(".tables")?.dispatchEvent(new Event("leave"))
    location.reload()
  }

  page.link.addEventListener("silent", reopen)
  page.model.document.on_event("connection_lost", reopen)
}
