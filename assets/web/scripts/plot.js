// The browser's half of components/live_plot.py: puts each frame into a Bokeh figure.

import {Component} from "./component.js"
import {makeLean} from "./lean.js"
import {followPointer} from "./pointer.js"

const CHARACTER = 0.58  // the width of a digit, in font sizes
const LINE = 1  // the height of a label, in font sizes
const LABEL_GAP = 1.2  // characters between two ticks' labels

export function render(context) {
  const plot = new Component(context)
  const {model} = plot
  let sketch, due

  function update() {
    due = false
    const place = plot.root.querySelector(".canvas")
    if (!model.frame || !place || plot.ending.signal.aborted) return
    if (sketch?.blank != model.blank.trim()) sketch = new Sketch(model.blank.trim(), place, sketch)
    sketch.show(model.frame)
  }

  for (const name of ["blank", "frame"]) {
    model.on(name, () => {
      if (!due) queueMicrotask(update)  // once the message has set both
      due = true
    })
  }
  plot.addEventListener("drawn", () => sketch ?? update())
  plot.ending.signal.addEventListener("abort", () => sketch?.remove())
  followPointer(plot, () => sketch)
  update()
}

// One Bokeh figure. It takes the place of the one `before` as soon as it is built.
class Sketch {
  host = document.createElement("div")
  view = null
  frame = null
  #text
  #before
  #removed = false
  #size = null
  #resizing = new ResizeObserver(([{contentRect}]) => {
    this.#size = contentRect
    this.#spaceTicks()
  })

  constructor(blank, place, before) {
    this.blank = blank
    this.#before = before
    delete before?.host.dataset.drawn
    place.append(this.host)
    this.#build()
  }

  async #build() {
    try {
      const {roots} = await Bokeh.embed.embed_item(JSON.parse(this.blank), this.host)
      this.view = roots.find((view) => view.model.renderers)
    } catch (error) {
      if (this.host.isConnected) throw error  // Bokeh refuses an element that has left the page
    }
    if (this.#removed || !this.view) return this.remove()
    this.#before?.remove()
    this.#before = null
    this.host.toggleAttribute("data-lean", makeLean(this.view))
    this.show(this.#text)
    this.#resizing.observe(this.host)
    this.host.dataset.drawn = ""
  }

  remove() {
    this.#removed = true
    this.#before?.remove()
    this.#resizing.disconnect()
    this.host.remove()
    if (!this.view) return
    const held = this.view.model.document
    Bokeh.index.delete(this.view)
    this.view.remove()
    this.view = null
    Bokeh.documents.splice(Bokeh.documents.indexOf(held), 1)
  }

  show(text) {
    this.#text = text
    if (!this.view) return
    const figure = this.view.model
    const frame = this.frame = JSON.parse(text)
    const numbers = new Float32Array(decoded(frame.numbers).buffer)
    for (const side of ["x", "y"]) {
      const [start, end] = frame[side].ends
      figure[`${side}_range`].setv({start, end})
    }
    this.#spaceTicks()
    frame.layers.forEach((layer, i) => {
      const renderer = figure.renderers[i]
      renderer.visible = layer != null
      if (layer) showLayer(renderer, layer, numbers)
    })
  }

  // Bokeh chooses ticks by their number, so their labels would overprint on a small plot.
  #spaceTicks() {
    if (!this.view || !this.#size?.width) return
    const figure = this.view.model
    const {below: [across], left: [up]} = figure
    const font = parseFloat(across.major_label_text_font_size)
    const {x, y} = this.frame
    const digits = Math.max(...x.ends.map((end) => String(Number(end.toPrecision(2))).length))
    const width = this.#size.width - figure.min_border_left - figure.min_border_right
    const height = this.#size.height - figure.min_border_top - figure.min_border_bottom
    spaceOut(across, x, (digits + LABEL_GAP) * CHARACTER * font / width)
    spaceOut(up, y, LINE * font / height)
  }
}

// Keeps a linear axis's ticks a round step apart, and at least this `share` of its length.
function spaceOut(axis, {ends: [start, end], log, whole}, share) {
  if (log) return
  const least = (end - start) * Math.min(Math.abs(share), 0.5)
  const decade = 10 ** Math.floor(Math.log10(least))
  const step = [1, 2, 5, 10].find((x) => x * decade >= least) * decade
  axis.ticker.min_interval = whole ? Math.max(step, 1) : step
}

function showLayer(renderer, {limits, arrays, texts = {}}, numbers) {
  if (limits) renderer.glyph.color_mapper.setv({low: limits[0], high: limits[1]})
  const old = renderer.data_source.data
  const data = {...texts}
  let changed = Object.entries(texts).some(([name, words]) => !equal(words, old[name]))
  for (const [name, [start, ...shape]] of Object.entries(arrays)) {
    const values = numbers.subarray(start, start + shape.reduce((a, b) => a * b))
    const isImage = shape.length == 2
    changed ||= !equal(values, isImage ? old[name][0] : old[name])
    data[name] = isImage ? [new old[name][0].constructor(values, shape)] : values
  }
  if (changed) renderer.data_source.setv({data}, {check_eq: false})
}

function equal(first, second) {
  return first.length == second.length && first.every((x, i) => Object.is(x, second[i]))
}

export function decoded(base64) {
  const text = atob(base64)
  const bytes = new Uint8Array(text.length)
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i)
  return bytes
}
