// Every reach into a private name of BokehJS. Each only saves time, and does nothing if a release
// lacks the name.

const nothing = () => {}
const COPIES = ["selection", "nonselection", "muted", "decimated"].map((name) => `${name}_glyph`)

// Bokeh takes a model that arrived after the page for one that the browser made, and would send
// all of it back with its first event.
export function markKnown(model) {
  model.document?._new_models?.delete(model)
}

// The server sets these properties and the browser never does, yet VS Code would send each back.
export function keepFromEchoing(properties) {
  const all = Object.values(properties), owner = all[0]?.obj
  if (!owner?.syncable_properties) return
  for (const property of all) {
    if ("internal" in property) property.internal = true
  }
  // After 30 s without a change, Bokeh forgets every model that it cannot reach through these.
  owner.syncable_properties = () => all
}

// Spares a figure the work for features that these plots never use, which is most of a repaint.
// Returns whether it could.
export function makeLean(plot) {
  try {
    if (!isAsExpected(plot)) return false
  } catch {
    return false
  }
  trim(plot)
  return true
}

function isAsExpected(plot) {
  const has = (object, ...names) => names.every((name) => name in object)
  const views = (models) => models.map((model) => plot.views.get_one(model))
  return has(plot, "base_font_size", "_paint_overlays")
    && has(plot.canvas_view.overlays, "el")
    && has(plot.views, "all_views")
    && plot.computed_renderer_views.every((view) => has(view, "update_position"))
    && views(plot.model.side_panels).every((axis) => has(axis, "extents", "ranges"))
    && views(plot.model.renderers).every((view) => has(view, "_update_masked_indices", "all_indices")
      && ["glyph", ...COPIES].every((copy) => has(view[copy], "set_data", "index_data", "map_data")))
}

function trim(plot) {
  for (const view of [plot, ...plot.views.all_views()]) {
    // Each colour, width and font is otherwise looked up in the page's CSS at every use.
    for (const visual of view.visuals ?? []) visual._get_css_value = () => ""
  }
  // Each layer otherwise rewrites a style sheet as it is painted, and the page's styles with it.
  for (const view of plot.computed_renderer_views) view.update_position = nothing
  Object.defineProperty(plot, "base_font_size", {value: plot.base_font_size})
  for (const renderer of plot.model.renderers) {
    // Each update otherwise goes to four more copies of the glyph, for selecting and zooming.
    const view = plot.views.get_one(renderer)
    for (const copy of COPIES) {
      Object.assign(view[copy], {
        set_data: nothing, set_visuals: nothing, after_visuals: nothing, map_data: nothing,
      })
    }
    // Nothing is hit-tested, and the canvas clips, so no glyph needs its spatial index.
    view.glyph.index_data = nothing
    view._update_masked_indices = () => view.all_indices
  }
  for (const axis of plot.model.side_panels) measureOncePerRange(plot.views.get_one(axis))
  plot.canvas_view.overlays.el.style.display = "none"
  plot._paint_overlays = nothing
}

// The tick labels are otherwise formatted and measured several times in each repaint.
function measureOncePerRange(axis) {
  let measured, extents
  Object.defineProperty(axis, "extents", {
    get() {
      const [{start, end}] = axis.ranges
      const now = `${start} ${end} ${axis.model.ticker.min_interval}`
      if (measured != now) extents = Reflect.get(Object.getPrototypeOf(axis), "extents", axis)
      measured = now
      return extents
    },
  })
}
