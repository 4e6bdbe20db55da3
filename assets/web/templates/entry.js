{% for name in scripts %}
import * as script{{ loop.index }} from "{{ name }}"
{% endfor %}
import {Page} from "limitlab/page"

export function render({model, el}) {
  const page = new Page(model, el)
{% for name in scripts %}
  script{{ loop.index }}.setup?.(page)
{% endfor %}
}
