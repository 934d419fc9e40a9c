"""Connect Four as a beginner would write it: a NumPy board, copied at every move, and no hooks."""

from dataclasses import dataclass

import numpy as np

import planning


@dataclass(frozen=True)
class ConnectFour(planning.Model):
    rows: int = 6
    columns: int = 7

    def start(self):
        return np.zeros((self.rows, self.columns), dtype=int), 0, False

    def player(self, state):
        return state[1]

    def terminal(self, state):
        return state[2]

    def actions(self, state):
        board = state[0]
        for column in range(self.columns):
            if board[self.rows - 1, column] == 0:
                yield column

    def step(self, state, column):
        board, player, _ = state
        board = board.copy()
        row = 0
        while board[row, column] != 0:
            row += 1
        board[row, column] = player + 1
        won = self.wins(board, row, column)
        full = np.all(board[self.rows - 1] != 0)
        return (board, 1 - player, won or full), 1.0 if won else 0.0

    def wins(self, board, row, column):
        for down, across in ((0, 1), (1, 0), (1, 1), (1, -1)):
            length = 1
            for sign in (1, -1):
                r, c = row + sign * down, column + sign * across
                while 0 <= r < self.rows and 0 <= c < self.columns:
                    if board[r, c] != board[row, column]:
                        break
                    length += 1
                    r, c = r + sign * down, c + sign * across
            if length >= 4:
                return True
        return False
