"""Lessons and presets. The lessons' words are data, in ``assets/lessons``."""
