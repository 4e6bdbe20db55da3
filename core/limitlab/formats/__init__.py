"""Models as text: our own TOML, Combine datacards and pyhf workspaces. No text is evaluated."""
