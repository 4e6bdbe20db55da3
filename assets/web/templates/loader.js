// What Panel runs for each component. The outermost one brings all the scripts, as text. They
// become modules once in a page, which in a notebook outlasts Panel's own loader of modules.

export async function render(context) {
  const library = await (globalThis["limitlab {{ version }}"] ??= load(context.model.scripts))
  library.{{ script }}(context)
}

function load(scripts) {
  const urls = {}
  const linked = (name) => scripts[name].replace(/from "\.\/(\w+)\.js"/g, (_, other) => `from "${url(other)}"`)
  const url = (name) => urls[name] ??= URL.createObjectURL(new Blob([linked(name)], {type: "text/javascript"}))
  return import(url("library"))
}
