// The Export dialog. The server writes its contents, and makes the files.

export function setup(page) {
  const dialog = Object.assign(document.createElement("dialog"), {className: "export"})
  dialog.setAttribute("aria-labelledby", "export-title")
  page.root.after(dialog)
  let asked = false

  const say = (words) => dialog.querySelector("[role=status]").textContent = words

  page.root.addEventListener("click", ({target}) => {
    asked ||= Boolean(target.closest("[data-action=export]"))
  })
  page.on("export", (html) => {
    const file = dialog.querySelector(":focus")?.dataset.file
    dialog.innerHTML = html
    dialog.dataset.theme = page.root.querySelector(".app").dataset.theme
    if (asked) dialog.showModal()
    else dialog.querySelector(file ? `[data-file="${file}"]` : "button")?.focus()
    asked = false
  })
  page.on("exported", say)

  dialog.addEventListener("keydown", (event) => event.stopPropagation())
  dialog.addEventListener("click", async ({target}) => {
    if (target.dataset.file) {
      say(`Preparing ${target.dataset.file}…`)
      page.send("action", "save_plot", target.dataset.file)
    } else if ("copy" in target.dataset) {
      const lines = dialog.querySelector("pre")
      try {
        await navigator.clipboard.writeText(lines.textContent)
        say("Copied")
      } catch {
        getSelection().selectAllChildren(lines)  // only https and localhost have a clipboard
        say("Selected: press Ctrl+C or ⌘C to copy")
      }
    }
  })
}
