// Hovering over a plot reads out its curves. A click sets the parameters that its axes name.

export function followPointer(plot, current) {
  const tip = document.createElement("div")
  tip.className = "tip"

  function locate(event) {
    const place = event.target.closest?.(".canvas")
    const sketch = current()
    if (!place || !sketch?.view) return null
    const {left, top} = place.getBoundingClientRect()
    const [sx, sy] = [event.clientX - left, event.clientY - top]
    const {bbox, x_scale, y_scale} = sketch.view.frame
    if (!bbox.contains(sx, sy)) return null
    return {sketch, place, sx, sy, x: x_scale.invert(sx), y: y_scale.invert(sy)}
  }

  plot.listen(plot.root, "pointermove", (event) => {
    const at = event.pointerType == "touch" ? null : locate(event)
    if (!at) return tip.remove()
    tip.innerHTML = readings(at).map(([label, value]) => `<span>${label}</span><b>${value}</b>`).join("")
    at.place.append(tip)
    const flip = at.sx > at.place.clientWidth / 2
    tip.style.translate = `calc(${at.sx}px + ${flip ? "-100% - 12px" : "12px"}) calc(${at.sy}px - 50%)`
  })
  plot.listen(plot.root, "pointerleave", () => tip.remove())
  plot.model.on("frame", () => tip.remove())

  plot.listen(plot.root, "click", (event) => {
    const at = locate(event)
    for (const side of at ? ["x", "y"] : []) {
      const axis = at.sketch.frame[side]
      if (axis.parameter) plot.link.send("point", axis.parameter, picked(axis, at[side]), plot.model)
    }
  })
}

function real({exponent = 0, offset = 0}, tick) {
  return tick * 10 ** exponent + offset
}

// A point's value, with no more digits than a pointer can choose.
function picked(axis, tick) {
  return real(axis, Number(tick.toPrecision(3))).toPrecision(14) * 1
}

function shown(value, digits = 3) {
  return String(Number(value.toPrecision(digits))).replace(/^-/, "−")
}

function readings({sketch, sx, sy, x, y}) {
  const position = (axis, tick) => [axis.label, shown(picked(axis, tick), 14)]
  const rows = [position(sketch.frame.x, x)]
  sketch.view.model.renderers.forEach(({data_source: {data}}, i) => {
    const label = sketch.frame.layers[i]?.hover
    if (!label) return
    if (data.image) {
      const value = cell(data, sketch.view.frame, sx, sy)
      rows.push(position(sketch.frame.y, y))
      if (Number.isFinite(value)) rows.push([label, shown(value)])
    } else {
      const tick = interpolated(data, x)
      if (tick >= sketch.frame.y.ends[0] && tick <= sketch.frame.y.ends[1]) {
        rows.push([label, shown(real(sketch.frame.y, tick), sketch.frame.y.offset ? 10 : 3)])
      }
    }
  })
  return rows
}

function interpolated(data, x) {
  const i = data.x.findIndex((value) => value >= x)
  const share = (x - data.x[i - 1]) / (data.x[i] - data.x[i - 1])
  return data.y[i - 1] + share * (data.y[i] - data.y[i - 1])
}

function cell({image: [image], x, y, dw, dh}, {x_scale, y_scale}, sx, sy) {
  const index = (scale, start, size, pixel, count) => {
    const [from, to] = [scale.compute(start), scale.compute(start + size)]
    const found = Math.floor(count * (pixel - from) / (to - from))
    return found >= 0 && found < count ? found : NaN
  }
  const [rows, columns] = image.shape
  return image[index(y_scale, y[0], dh[0], sy, rows) * columns + index(x_scale, x[0], dw[0], sx, columns)]
}
