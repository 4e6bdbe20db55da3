"""References for general models that share no code with Limit Lab. See docs/validation.md."""
