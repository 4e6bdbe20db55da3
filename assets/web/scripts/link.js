// Sends the events of a group of components to the server: in order, and one at a time.

const LATE_MS = 5000  // before a visitor is told that the server is slow
const SILENT_MS = 15_000  // before an event is taken for lost
const SLOW_LINK = 30  // bytes a millisecond, at which a large file is still on its way

// Fires "change" when it starts or stops waiting, and "late" and "silent" if no answer comes.
export class Link extends EventTarget {
  #root
  #queue = []
  #sent = null
  #number = Math.floor(1e9 * Math.random())  // apart from those of any earlier rendering
  #timers = []
  lastKind = null
  lost = false

  // `root` is the outermost component, which also takes the events of any that has gone.
  constructor(root) {
    super()
    this.#root = root
  }

  // Of a slider's positions, only the newest is kept waiting.
  send(kind, name, text, model = this.#root) {
    const last = this.#queue.at(-1)?.event
    if (kind == "slide" && last?.[0] == kind && last[1] == name) this.#queue.pop()
    this.#queue.push({model, event: [kind, name, String(text)]})
    this.lastKind = kind
    this.#next()
  }

  act(name, text = "") {
    this.send("action", name, text)
  }

  // The events whose effect the browser has not seen.
  get unanswered() {
    return [this.#sent, ...this.#queue].filter(Boolean).map(({event}) => event)
  }

  awaits(name) {
    return this.unanswered.some((event) => event[1] == name)
  }

  // Resolves once every event so far has had its effect.
  async settled() {
    while (this.unanswered.length) {
      await new Promise((done) => this.addEventListener("change", done, {once: true}))
    }
  }

  answered(number) {
    if (number != this.#number) return
    this.#timers.forEach(clearTimeout)
    this.#sent = null
    this.#next()
  }

  #next() {
    if (!this.#sent && !this.lost && this.#queue.length) {
      const {model, event} = this.#sent = this.#queue.shift()
      const message = JSON.stringify([++this.#number, ...event])
      ;(model.document ? model : this.#root).send_msg(message)
      const after = (delay, task) => setTimeout(task, delay + message.length / SLOW_LINK)
      this.#timers = [
        after(LATE_MS, () => this.dispatchEvent(new Event("late"))),
        after(SILENT_MS, () => {
          this.dispatchEvent(new Event("silent"))
          if (!this.lost) this.answered(this.#number)  // so that later events are not held up
        }),
      ]
    }
    this.dispatchEvent(new Event("change"))
  }
}
