"""What a visitor takes away: figures, their data, and the lines that give the numbers."""
