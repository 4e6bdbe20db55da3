// Opening a model's file or text, and saving the files that the server sends.

import {decoded} from "./plot.js"

const KEEP_MS = 60_000  // long enough for a browser that first asks where to save
// A longer message would hold up the server. Nor could the tab keep it through a reload.
const PART = 5_000_000

export function setup(page) {
  const {link, root} = page
  const source = () => root.querySelector(".source")
  let newest, sent

  async function open(blob, name) {
    newest = blob
    const {most, mostDeflated} = source().querySelector("[data-most]").dataset
    if (blob.size > most) return link.act("model_refuse", name)
    const reader = new FileReader()
    reader.onload = () => {
      if (blob == newest) send(`${name.replaceAll("/", "_")}/${reader.result.split(",").at(-1)}`)
    }
    try {
      const deflated = await new Response(blob.stream().pipeThrough(new CompressionStream("deflate"))).blob()
      if (deflated.size > mostDeflated) return link.act("model_refuse", name)
      reader.readAsDataURL(deflated)
    } catch {
      page.say(`${name} cannot be read`, 6)
    }
  }

  function send(text) {
    sent = text.length <= PART && ["action", "model_open", text]
    if (sent) return link.send(...sent)
    for (let at = 0; at < text.length; at += PART) {
      const action = at == 0 ? "model_first_part" : at + PART < text.length ? "model_part" : "model_last_part"
      link.act(action, text.slice(at, at + PART))
    }
  }

  // The event of a file that the server has taken but not finished, if there is one.
  page.reading = () => sent && JSON.parse(page.model.kept || "{}").reading ? [sent] : []

  page.listen(root, "change", ({target}) => {
    if (target.matches("[data-examples]")) link.act("model_example", target.value)
    else if (target.matches("[data-upload]") && target.files[0]) open(target.files[0], target.files[0].name)
    else return
    target.value = ""
  })
  page.listen(root, "click", ({target}) => {
    if (target.matches("[data-paste]")) open(new Blob([source().querySelector("textarea").value]), "Pasted text")
  })
  page.listen(root, "change", ({target}) => {
    if (target.dataset.nuisance) link.act("model_switch", (target.checked ? "+" : "-") + target.dataset.nuisance)
  })
  for (const kind of ["dragover", "drop"]) {
    page.listen(root, kind, (event) => {
      if (!source() || !event.dataTransfer.types.includes("Files")) return
      event.preventDefault()
      const [file] = event.dataTransfer.files
      if (kind == "drop" && file) open(file, file.name)
    })
  }

  page.on("download", ({name, base64}) => {
    const href = URL.createObjectURL(new Blob([decoded(base64)], {type: "application/octet-stream"}))
    Object.assign(document.createElement("a"), {href, download: name}).click()
    setTimeout(() => URL.revokeObjectURL(href), KEEP_MS)
  })
}
