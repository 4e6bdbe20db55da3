// The browser's half of views/tables.py: draws Tabulator's cells, and sends each edit.

import {Component} from "./component.js"

const NUMBERS = ["observed", "rate", "settings", "size", "coefficient"]
const LONG_NUMBER = /(\b0\.0*[1-9]\d{3}|\b[1-9]\d*\.\d{3})\d{4,}/g

export function render(context) {
  const tables = new Component(context)
  const {root, link} = tables
  const sheet = () => root.querySelector(".sheet")
  const known = new WeakSet()
  let grid, editing, added = sheet()?.dataset.added, submitted, wanted

  // The length lets the server refuse an edit that was made before a removal had been seen.
  function edit(verb, details) {
    const {table, length} = sheet().dataset
    link.act("model_edit", JSON.stringify({table, verb, length: Number(length), ...details}))
  }

  const number = (row) => row.getData().no - 1
  const column = (cell) => JSON.parse(sheet().dataset.columns).indexOf(cell.getField())

  tables.listen(root, "cell", ({detail}) => {
    grid = detail.cell.getTable()
    if (!known.has(grid)) follow(grid)
    detail.content = content(detail.cell, sheet().dataset.table)
  })

  function follow(table) {
    known.add(table)
    // Tabulator puts its scrolling body, which takes the focus, in the grid without a role.
    table.element.querySelector(".tabulator-tableholder").role = "rowgroup"
    table.element.querySelector(".tabulator-table").role = "none"
    table.element.removeAttribute("aria-owns")
    table.on("cellEditing", (cell) => editing = cell)
    table.on("cellEditCancelled", () => editing = null)
    table.on("cellEdited", (cell) => {
      editing = null
      edit("change", {row: number(cell.getRow()), column: column(cell), text: cell.getValue() ?? ""})
    })
    // Tabulator would keep the focus in its first or last cell, so there Tab is left to the browser.
    table.element.addEventListener("keydown", (event) => {
      if (event.key != "Tab" || !editing) return
      const end = event.shiftKey ? 0 : -1
      const cells = table.getRows().at(end).getCells().filter((cell) => column(cell) >= 0)
      if (editing.getElement() == cells.at(end).getElement()) event.stopPropagation()
    }, true)
    // New data from the server rebuild every row, which must not take a cell from under the keys.
    let typing
    table.on("dataProcessing", () => {
      const input = editing?.getElement().querySelector("input:focus")
      typing = input && [editing.getData().no, editing.getField(), input.value, input.selectionStart, input.selectionEnd]
      editing?.cancelEdit()
    })
    table.on("dataProcessed", () => {
      if (typing) retype(table, ...typing)
      reveal()
    })
  }

  function reveal() {
    const row = wanted != null && grid?.getRows().find((each) => number(each) == wanted)
    if (row) setTimeout(() => row.scrollTo("center", false).catch(() => {}), 50)  // after Panel's own
    if (row) setTimeout(() => wanted = null, 500)
  }

  tables.addEventListener("drawn", () => {
    if (!sheet() || sheet().dataset.added == added) return
    added = sheet().dataset.added
    wanted = Number(sheet().dataset.newest)
    for (const [input, text] of submitted ?? []) {
      if (input.value == text && input.type == "text") input.value = ""
    }
    root.querySelector(":popover-open")?.hidePopover()
    reveal()
  })

  tables.listen(root, "submit", (event) => {
    event.preventDefault()
    submitted = [...event.target.querySelectorAll("input, select")].map((input) => [input, input.value])
    edit(event.target.dataset.verb, {cells: submitted.map(([, text]) => text)})
  })

  tables.listen(root, "click", (event) => {
    const {remove, row} = event.composedPath()[0].dataset ?? {}
    // By the second click of a double one, the next row has moved under the pointer.
    if (remove && event.detail < 2) edit("remove", {row: Number(remove)})
    if (row) link.act("model_switch", (event.composedPath()[0].checked ? "+" : "-") + row)
  })

  // One cell's text is left to its box. Several cells fill the rows below, and add any more.
  tables.listen(root, "paste", (event) => {
    const text = event.clipboardData.getData("text/plain")
    if (!/[\t\n]/.test(text.trimEnd())) return
    if (event.target.closest("[data-verb=add]")) edit("paste", {rows: [], column: 0, text})
    else if (editing) {
      const first = number(editing.getRow())
      const rows = root.querySelector("[type=search]").value.trim()
        ? grid.getRows().map(number).filter((row) => row >= first)
        : Array.from({length: Math.min(sheet().dataset.length - first, text.split("\n").length)}, (_, i) => first + i)
      edit("paste", {rows, column: column(editing), text})
      editing.cancelEdit()
    } else return
    event.preventDefault()
  })

  tables.listen(root, "leave", () => editing?.getElement().querySelector("input")?.blur())
}

function retype(table, no, field, text, from, to) {
  const cell = table.getRows().find((row) => row.getData().no == no)?.getCell(field)
  cell?.edit()
  const input = cell?.getElement().querySelector("input")
  if (!input) return
  input.value = text
  input.setSelectionRange(from, to)
}

// A user's words are only ever a text node.
function content(cell, table) {
  const {no, state} = cell.getData()
  const field = cell.getField()
  const make = (tag, properties, data) => {
    const element = Object.assign(document.createElement(tag), properties)
    Object.assign(element.dataset, data)
    return element
  }
  cell.getElement().classList.toggle("refused", state.split(" ").includes(field))
  if (field == "remove") {
    return make("button", {textContent: "×", title: "Remove this row", ariaLabel: `Remove row ${no}`}, {remove: no - 1})
  }
  if (field == "no" && table == "nuisances") {
    const ariaLabel = `${cell.getData().nuisance} is on`
    return make("input", {type: "checkbox", role: "switch", checked: !state.split(" ").includes("off"), ariaLabel}, {row: no - 1})
  }
  const text = cell.getValue() ?? ""
  if (!text && table == "effects" && field == "channel") return make("i", {textContent: "all"})
  // The cell's edge would cut off an exponent, or one side of a size. Editing shows every digit.
  if (NUMBERS.includes(field)) return make("span", {textContent: text.replace(LONG_NUMBER, "$1…"), title: text})
  return make("span", {textContent: ["constraint", "response"].includes(field) ? text.replace("_", " ") : text, title: text})
}
