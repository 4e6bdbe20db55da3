// The Export dialog. The server writes its contents, and makes the files.

export function setup(page) {
  const shown = new WeakSet()
  page.link.addEventListener("change", () => {
    const dialog = page.root.querySelector("dialog.export")
    if (!dialog || shown.has(dialog)) return
    shown.add(dialog)
    dialog.showModal()
  })
  page.listen(page.root, "close", () => page.link.act("export", "close"), {capture: true})

  page.listen(page.root, "click", async ({target}) => {
    if (!target.matches("[data-copy]")) return
    const lines = target.closest("dialog").querySelector("pre")
    try {
      await navigator.clipboard.writeText(lines.textContent)
      target.textContent = "Copied"
    } catch {
      getSelection().selectAllChildren(lines)  // only https and localhost have a clipboard
      target.textContent = "Press Ctrl+C or ⌘C"
    }
  })
}
