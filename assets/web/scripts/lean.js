// Spares a Bokeh figure the work for features that these plots never use, which is most of a
// repaint. This reaches into BokehJS, whose minor version pyproject.toml holds fixed.

const nothing = () => {}

export function makeLean(plot) {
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
    for (const copy of ["selection", "nonselection", "muted", "decimated"]) {
      Object.assign(view[`${copy}_glyph`], {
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
      const {start, end} = axis.ranges[0]
      if (measured != `${start} ${end}`) extents = Reflect.get(Object.getPrototypeOf(axis), "extents", axis)
      measured = `${start} ${end}`
      return extents
    },
  })
}
