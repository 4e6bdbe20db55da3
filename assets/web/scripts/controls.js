// Any input or button with a field's `name` sets that field. One with `data-action` runs it.

export function setup(page) {
  function submit(element) {
    const value = element.type == "checkbox" ? element.checked : element.value
    element.unsent = false
    if (element.dataset.action) page.send("action", element.dataset.action, value)
    else if (element.name) page.send("set", element.name, value)
  }

  page.root.addEventListener("input", ({target}) => {
    if (target.type == "range") page.send("slide", target.name, target.value)
    else if (target.type == "text") target.unsent = true
  })
  page.root.addEventListener("change", ({target}) => {
    if (target.type != "range" && target.type != "file") submit(target)
  })
  page.root.addEventListener("focusout", ({target}) => {
    target.unsent = false
  })
  page.root.addEventListener("click", ({target}) => {
    const button = target.closest("button")
    if (button) submit(button)
  })

  const dark = matchMedia("(prefers-color-scheme: dark)")
  const report = () => page.send("set", "prefers_dark", dark.matches)
  dark.addEventListener("change", report)
  report()
}
