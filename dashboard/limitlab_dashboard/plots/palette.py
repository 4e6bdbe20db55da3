"""One colour for each meaning, in controls, text and curves.

Most light ones are Petroff's colour-blind-safe set (arXiv:2107.02270). The dark ones are the same
hues, lightened to stand out on a dark page.
"""

_COLOURS = {
    "data": ("#14171f", "#f2f4f8"),
    "background": ("#717581", "#a3a8b6"),
    "signal": ("#e76300", "#ff9440"),
    "profile": ("#3f90da", "#66b0f2"),
    "cls": ("#bd1f01", "#ff6b57"),
    "bayes": ("#832db6", "#c58af0"),
    "frequentist": ("#00796b", "#3fcdb8"),
    "pin1": ("#a96b59", "#d6a08f"),
    "pin2": ("#0f8e9e", "#92dadd"),
    "pin3": ("#c2479c", "#f09bd3"),
    "band1": ("#607641", "#86a35c"),
    "band2": ("#f5bb54", "#c99a3f"),
    "paper": ("#ffffff", "#1a1e27"),
    "grid": ("#eceef2", "#272c38"),
    "axis": ("#555b69", "#aab1c0"),
}

PALETTES = {
    theme: {role: pair[i] for role, pair in _COLOURS.items()}
    for i, theme in enumerate(("light", "dark"))
}

# The colours of a map, from its lowest value to its highest.
RAMPS = {
    "light": ("#ffffff", "#cfe3f6", "#86b9e8", "#3f90da", "#1f62a8"),
    "dark": ("#1a1e27", "#1e3a5a", "#275f98", "#3f90da", "#8cc4f5"),
}
