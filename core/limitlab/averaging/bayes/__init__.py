"""The posterior of μ in general models. docs/general-models.md derives the methods."""
