// Where the header is too narrow for all the views, keeps the present one in sight.

export function setup(page) {
  let shown
  const reveal = () => shown?.parentNode.scrollTo({
    left: shown.offsetLeft - shown.parentNode.offsetLeft - (shown.parentNode.clientWidth - shown.offsetWidth) / 2,
  })
  const resized = new ResizeObserver(reveal)

  page.on("regions", (regions) => "shell:" in regions && queueMicrotask(() => {  // once it is on the page
    shown = page.root.querySelector("nav [aria-current]")
    resized.disconnect()
    resized.observe(shown.parentNode)  // which also reports its first size
  }))
}
