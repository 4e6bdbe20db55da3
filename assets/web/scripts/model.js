// The Model view: its files, its tables, and the tab's copy of a model too large for the address.

const COPY = "limitlab-model"

export function setup(page) {
  const act = (name, value = "") => page.send("action", `model_${name}`, value)
  files(page, act)
  tables(page, act)
  copies(page, act)
}

function files(page, act) {
  const source = () => page.root.querySelector(".source")
  let newest

  // A file at the limit fits one message of the WebSocket, but two may not, so they go singly.
  async function open(blob, name) {
    newest = blob
    if (blob.size > source().dataset.most) return act("refuse", name)
    const reader = new FileReader()
    reader.onload = function send() {
      if (blob != newest) return
      if (page.awaits("model_open")) return setTimeout(send, 100)
      act("open", `${name.replaceAll("/", "_")}/${reader.result.split(",").at(-1)}`)
    }
    try {
      reader.readAsDataURL(await new Response(blob.stream().pipeThrough(new CompressionStream("deflate"))).blob())
    } catch {
      page.say(`${name} cannot be read`)
    }
  }

  page.root.addEventListener("change", ({target}) => {
    if (target.matches("[data-examples]")) act("example", target.value)
    else if (target.matches("[data-upload]") && target.files[0]) open(target.files[0], target.files[0].name)
    else return
    target.value = ""
  })
  page.root.addEventListener("click", ({target}) => {
    if (target.matches("[data-paste]")) open(new Blob([source().querySelector("textarea").value]), "Pasted text")
  })
  for (const kind of ["dragover", "drop"]) {
    page.root.addEventListener(kind, (event) => {
      if (!source() || !event.dataTransfer.types.includes("Files")) return
      event.preventDefault()
      const [file] = event.dataTransfer.files
      if (kind == "drop" && file) open(file, file.name)
    })
  }
}

function tables(page, act) {
  const controls = (element) => [...element.querySelectorAll("input, select")]

  function edit(element, row, column, cells) {
    const {table, length} = element.closest("table").dataset
    act("edit", JSON.stringify([table, Number(length), row, column, cells]))
  }

  function add(line) {
    edit(line, null, null, controls(line).map((control) => control.value))
    for (const control of controls(line)) control.unsent = false
  }

  page.root.addEventListener("change", ({target}) => {
    const row = target.closest("[data-table] [data-row]")?.dataset.row
    if (target.matches("[data-nuisance]")) act("switch", (target.checked ? "+" : "-") + target.dataset.nuisance)
    else if (row) edit(target, Number(row), Number(target.closest("td").dataset.column), [target.value])
  })
  page.root.addEventListener("click", ({target}) => {
    const line = target.closest("[data-table] tr")
    if (target.matches("[data-remove]")) edit(line, Number(line.dataset.row), null, [])
    else if (target.matches("[data-add]")) add(line)
  })
  page.root.addEventListener("keydown", ({target, key}) => {
    if (key == "Enter" && target.matches("[data-table] tfoot input")) add(target.closest("tr"))
  })
  page.root.addEventListener("input", ({target}) => {
    if (target.name == "table_filter") page.send("set", target.name, target.value)
  })

  // A list that was used by hand no longer follows its HTML. This runs once the page has changed.
  page.on("regions", (regions) => queueMicrotask(() => {
    if (page.awaits("model_edit")) return
    const rows = "part:model_table" in regions ? "tr" : "[data-row]"
    for (const list of page.root.querySelectorAll(`[data-table] ${rows} select`)) {
      const wanted = Math.max([...list.options].findIndex((option) => option.defaultSelected), 0)
      if (list.selectedIndex != wanted) list.selectedIndex = wanted
    }
  }))
}

function copies(page, act) {
  page.on("model_kept", ({key, packed}) => queueMicrotask(() => {
    let warning = ""
    try {
      sessionStorage.setItem(COPY, `${key} ${packed}`)
    } catch {
      warning = "The browser has no room to keep this model. Download it before you reload."
    }
    page.root.querySelector("[data-unkept]")?.replaceChildren(warning)
  }))

  function restore(key) {
    let copy
    try {
      copy = sessionStorage.getItem(COPY)
    } catch {
      return  // storage is switched off, and the page says that the model is missing
    }
    const [kept, packed] = copy?.split(" ") ?? []
    if (kept == key && packed) act("restore", packed)
  }

  // This comes before any edits that were made while the connection was lost.
  restore(new URLSearchParams(location.search).get("model"))
  page.on("model_wanted", ({key}) => restore(key))
}
