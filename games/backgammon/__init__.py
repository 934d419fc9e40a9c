"""Backgammon. `games.load("backgammon")` gives the game."""
