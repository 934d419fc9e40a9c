import chess
import pytest

import games
import search
from planning import Limit

CHESS = games.load("chess")


def test_mate_in_two_with_a_warm_table():
    table = search.TranspositionTable(4)
    for fen in ("8/8/8/8/8/5K2/R7/7k w", "8/8/8/8/8/4K3/R7/6k1 w", "8/8/8/8/8/5K2/R7/7k w"):
        found = search.minimax(CHESS, CHESS.parse(fen), Limit(depth=12), table=table)
    assert (found.move, found.value, found.proven, found.distance) == ("f3g3", 1, True, 3)


def test_a_mate_is_solved_with_no_limit():
    found = search.minimax(CHESS, chess.Board("8/8/8/8/8/5K2/R7/7k w"))
    assert (found.move, found.distance, found.stop) == ("f3g3", 3, "proven")


def test_every_mate_in_one_is_found(shared):
    fens = (shared / "chess" / "mate1.fen").read_text().strip().splitlines()
    for board in map(chess.Board, fens):
        board.push_uci(search.minimax(CHESS, board, Limit(depth=1)).move)
        assert board.is_checkmate()
    assert fens


def test_endgames_have_their_tablebase_distances(shared):
    checked = 0
    for row in (shared / "chess" / "endgame-dm-4.epd").read_text().splitlines():
        board, notes = chess.Board.from_epd(row) if row[:1] not in ("", "#") else (None, {})
        if 0 < abs(moves := notes.get("dm", 0)) <= 4 and not board.is_game_over():
            found = search.minimax(CHESS, board)
            assert (found.value, found.distance) == (
                (1, 2 * moves - 1) if moves > 0 else (-1, -2 * moves)
            )
            checked += 1
    assert checked


@pytest.mark.parametrize("fen", ["8/8/8/3k4/8/8/8/R3K3 w", "8/8/4K3/8/8/2k5/8/7r b"])
def test_king_and_rook_mate_without_repeating(fen):
    state = CHESS.parse(fen)
    while not CHESS.terminal(state):
        state = CHESS.apply(state, search.minimax(CHESS, state, Limit(nodes=200_000)).action)
    assert CHESS.to_board(state).is_checkmate()


def test_a_board_brings_its_history():
    board = chess.Board("6k1/8/8/8/8/q7/8/1N4K1 b")
    for move in ["Qa2", "Nc3", "Qa3", "Nb1", "Qa2", "Nc3", "Qa3"]:
        board.push_san(move)
    found = search.minimax(CHESS, board, Limit(depth=4))
    assert (CHESS.to_move(CHESS.from_board(board), found.action), found.value) == (
        board.parse_san("Nb1"),
        0,
    )
    assert search.minimax(CHESS, CHESS.parse(board.fen()), Limit(depth=4)).value < -0.5


def test_a_board_with_an_unclaimed_draw_still_gets_a_move():
    board = chess.Board()
    for move in 2 * ["g1f3", "g8f6", "f3g1", "f6g8"]:
        board.push_uci(move)
    assert (
        chess.Move.from_uci(search.minimax(CHESS, board, Limit(depth=5)).move) in board.legal_moves
    )


def test_the_root_can_be_confined_and_each_depth_is_reported():
    depths = []

    def note(so_far):
        depths.append(so_far.depth)
        return so_far.depth == 6

    allowed = ["a2a3", chess.Move.from_uci("g1h3"), "a3"]
    found = search.minimax(CHESS, None, Limit(depth=30), actions=allowed, lines=5, on_depth=note)
    assert depths == [1, 2, 3, 4, 5, 6]
    assert sorted(line.move for line in found.lines) == ["a2a3", "g1h3"]
    assert found.lines[0].value >= found.lines[1].value


def test_most_of_win_at_chess_is_solved_in_few_nodes(shared):
    problems = [
        chess.Board.from_epd(row) for row in (shared / "chess" / "wac.epd").read_text().splitlines()
    ]
    found = [search.minimax(CHESS, board, Limit(nodes=30_000)).move for board, _ in problems]
    assert (
        sum(move in map(str, notes["bm"]) for move, (_, notes) in zip(found, problems, strict=True))
        > 210
    )


def test_mcts_takes_a_board_and_finds_the_mate():
    found = search.mcts(CHESS, chess.Board("7k/8/6K1/8/8/8/8/R7 w"), Limit(simulations=500), seed=0)
    assert (found.move, found.proven) == ("a1a8", True)


@pytest.mark.parametrize("options", [{}, {"prove": False, "threads": 2}])
def test_mcts_knows_that_a_third_repetition_draws(options):
    game = games.load("chess")
    state = game.parse("k7/8/8/8/8/8/7Q/K7 b - - 0 1")
    for move in ["a8b7", "h2h3", "b7a7", "h3h2", "a7b7", "h2h3", "b7a7", "h3h2"]:
        state = game.apply(state, move)
    found = search.mcts(game, state, Limit(simulations=300), seed=0, **options)
    assert found.values["a7b7"] == 0
    assert [each.move for each in found.moves if each.proven] == ["a7b7"]
