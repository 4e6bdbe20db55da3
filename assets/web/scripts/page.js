// The conversation with the server. Every other script gets this page in its `setup(page)`.

const POLL_MS = 80  // between frames, while slow work goes on
const PATIENCE_MS = 5000  // before a request is taken for lost
const SLOW_LINK = 30  // bytes a millisecond, at which a large file is still on its way
const TRIES = 3  // of a request, before the connection is

export class Page {
  #model
  #listeners = []
  #queue = []
  #sent = null
  #id = 0
  #fresh = true
  #timer = null
  lastKind = null
  lost = false

  constructor(model, root) {
    this.#model = model
    this.root = root
    model.on("msg:custom", ([frame, arrays]) => this.#receive(JSON.parse(frame), arrays))
  }

  // Calls `listener(frame[name], numbers)` for each frame that has `name`.
  on(name, listener) {
    this.#listeners.push([name, listener])
  }

  // Tells the server of an event. Of a slider's positions, only the newest is kept waiting.
  send(kind, name, text) {
    const last = this.#queue.at(-1)
    if (kind == "slide" && last?.[0] == kind && last[1] == name) this.#queue.pop()
    this.#queue.push([kind, name, String(text)])
    this.lastKind = kind
    if (this.lost) return
    this.root.dataset.state = "waiting"
    queueMicrotask(() => this.#sent || this.#request())
  }

  // Whether the server has yet to answer an event for this field.
  awaits(name) {
    return [...this.#queue, ...this.#sent ?? []].some((event) => event[1] == name)
  }

  // The events without an answer that are safe to send again.
  get unanswered() {
    return [...this.#sent?.filter(([kind]) => kind != "action") ?? [], ...this.#queue]
  }

  // Shows a few words in the header.
  say(words) {
    const status = this.root.querySelector(".status")
    if (status) status.textContent = words
  }

  #request(tries = 1) {
    if (this.lost) return
    this.#sent = this.#queue.splice(0)
    const request = JSON.stringify({id: ++this.#id, fresh: this.#fresh, events: this.#sent})
    this.#model.send_msg(request)
    this.#fresh = false
    this.#later(PATIENCE_MS + request.length / SLOW_LINK, () => {
      if (tries == TRIES) this.root.dispatchEvent(new Event("silence"))
      if (this.lost) return
      this.root.dataset.state = "late"
      this.say("Waiting for the server…")
      this.#queue = this.unanswered
      this.#request(tries + 1)
    })
  }

  #later(delay, task) {
    clearTimeout(this.#timer)
    this.#timer = setTimeout(task, delay)
  }

  #receive(frame, arrays) {
    if (frame.answers == this.#id) {
      if (this.root.dataset.state == "late") this.say("")
      clearTimeout(this.#timer)
      this.#sent = null
      // Asking at once lets the server work on the next frame while this one is painted.
      if (this.#queue.length) this.#request()
      else if (frame.busy) this.#later(POLL_MS, () => this.#request())
      this.root.dataset.state = frame.busy ? "refining" : this.#sent ? "waiting" : "ready"
    }
    const numbers = new Float32Array(arrays)
    for (const [name, listener] of this.#listeners) {
      if (name in frame) listener(frame[name], numbers)
    }
  }
}
