// Saves the file that the server sends with `session.tell("download", attachment(name, content))`.

const KEEP_MS = 60_000  // long enough for a browser that first asks where to save

export function setup(page) {
  page.on("download", ({name, base64}) => {
    const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0))
    const href = URL.createObjectURL(new Blob([bytes], {type: "application/octet-stream"}))
    Object.assign(document.createElement("a"), {href, download: name}).click()
    setTimeout(() => URL.revokeObjectURL(href), KEEP_MS)
  })
}
