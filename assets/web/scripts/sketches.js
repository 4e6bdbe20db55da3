// Puts the server's changes into Bokeh figures. Each is built once, and kept for a return to it.

import {makeLean} from "limitlab/lean"

class Sketch {
  host = document.createElement("div")
  view = null
  #waiting = []

  constructor(name, blank) {
    Bokeh.embed.embed_item(JSON.parse(blank), this.host).then(({roots}) => {
      this.view = roots.find((view) => view.model.renderers)
      this.view.model.name = name
      makeLean(this.view)
      for (const args of this.#waiting.splice(0)) this.update(...args)
      this.host.dataset.drawn = ""
    })
  }

  update(change, numbers) {
    if (!this.view) return this.#waiting.push([change, numbers])
    const figure = this.view.model
    for (const side of ["x", "y"]) {
      if (!change[side]) continue
      const {start, end} = this[side] = change[side]
      figure[`${side}_range`].setv({start, end})
      if (change[side].whole) figure[side == "x" ? "below" : "left"][0].ticker.min_interval = 1
    }
    this.hover = change.hover ?? this.hover
    for (const [i, layer] of Object.entries(change.layers)) {
      const renderer = figure.renderers[i]
      if ("shown" in layer) renderer.visible = layer.shown
      if (layer.limits) renderer.glyph.color_mapper.setv({low: layer.limits[0], high: layer.limits[1]})
      if (!layer.arrays && !layer.texts) continue
      const data = {...renderer.data_source.data, ...layer.texts}
      for (const [column, [start, ...shape]] of Object.entries(layer.arrays ?? {})) {
        const values = numbers.subarray(start, start + shape.reduce((a, b) => a * b))
        data[column] = shape.length == 1 ? values : [image(values, shape)]
      }
      renderer.data_source.setv({data}, {check_eq: false})
    }
  }
}

function image(values, shape) {
  return Bokeh.require("core/util/ndarray").ndarray(values, {dtype: "float32", shape})
}

export function setup(page) {
  const blanks = new Map()
  const built = new Map()
  page.sketches = new Map()
  // Bokeh builds a figure a moment after it is asked to, and only into an element on the page.
  const offstage = Object.assign(document.createElement("div"), {hidden: true})
  page.root.after(offstage)

  page.on("plots", (changes, numbers) => {
    for (const [name, change] of Object.entries(changes)) {
      if (change.blank) blanks.set(change.key, change.blank)
      if (change.key) {
        const id = `${name} ${change.key}`
        if (!built.has(id)) built.set(id, new Sketch(name, blanks.get(change.key)))
        page.sketches.set(name, built.get(id))
      }
      page.sketches.get(name).update(change, numbers)
    }
    for (const place of page.root.querySelectorAll("[data-canvas]")) {
      const sketch = page.sketches.get(place.dataset.canvas)
      if (!sketch || sketch.host.parentNode == place) continue
      place.replaceChildren(sketch.host)
      sketch.view?.invalidate_layout()
    }
    for (const {host} of built.values()) {
      if (!host.isConnected) offstage.append(host)
    }
  })
}
