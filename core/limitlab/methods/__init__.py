"""The public statistical methods, each a function that returns an immutable result."""
