// The function that renders each kind of component.

export {render as component} from "./component.js"
export {render as page} from "./page.js"
export {render as plot} from "./plot.js"
export {render as tables} from "./tables.js"
