"""Guided lessons. Their words are data, in ``assets/lessons``; this is what runs them."""
