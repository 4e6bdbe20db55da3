"""For the front of a room: large plots, ghosts of earlier curves, and ready-made experiments."""
