"""What the core computes from the state, each thing when first needed."""
