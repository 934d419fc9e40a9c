import chess
import chess.variant
import numpy as np
import pytest

import games
import planning
from games.chess.moves import breaks_even
from planning.binding import bind
from planning.compiler import kernel
from planning.rules import values_in

CHESS = games.load("chess")
KIWIPETE = "r3k2r/p1ppqpb1/bn2pnp1/3PN3/1p2P3/2N2Q1p/PPPBBPPP/R3K2R w KQkq - 0 1"


def test_perft_matches_the_standard_suite(shared):
    checked = 0
    for row in (shared / "chess" / "perft_standard.epd").read_text().splitlines():
        fen, *counts = row.split(";")
        for depth, count in map(str.split, counts):
            if int(count) < 20_000_000:
                assert games.perft(CHESS, CHESS.parse(fen), int(depth[1:])) == int(count), fen
                checked += 1
    assert checked > 700


@kernel
def _expand(rules, root, actions, states):
    end = rules.actions(root[0], actions, 0)
    for index in range(end):
        states[index] = rules.step(root[0], actions[index])[0]
    return end


def test_moves_positions_and_ends_match_python_chess_over_random_games():
    rules, rng, ends = bind(CHESS), np.random.default_rng(0), set()
    actions, states = rules.new_store(rules.action, 256), rules.new_store(rules.state, 256)
    for number in range(40):
        board = chess.Board(KIWIPETE if number % 2 else chess.STARTING_FEN)
        state = CHESS.from_board(board)
        while not CHESS.terminal(state):
            count = _expand(rules, rules.check_state(state), actions, states)
            moves = [CHESS.to_move(state, action) for action in values_in(actions, 0, count)]
            assert sorted(map(str, moves)) == sorted(map(str, board.legal_moves))
            pick = int(rng.integers(count))
            board.push(moves[pick])
            state = CHESS.apply(state, moves[pick])
            assert state[:-1] == states[pick][:-1]  # compiled and interpreted agree
            assert CHESS.format(state) == board.fen()
            over = board.is_game_over() or board.is_repetition() or board.halfmove_clock >= 100
            assert CHESS.terminal(state) == over
        ends.add(board.outcome(claim_draw=True).termination.name)
    assert {"CHECKMATE", "INSUFFICIENT_MATERIAL", "FIFTY_MOVES"} <= ends


def test_the_third_occurrence_draws_however_the_game_is_given():
    shuffle = ["g1f3", "g8f6", "f3g1", "f6g8"]
    board = chess.Board()
    for plies, move in enumerate(2 * shuffle, 1):
        board.push_uci(move)
        states = CHESS.from_board(board), CHESS.parse(" ".join((2 * shuffle)[:plies]))
        assert [CHESS.terminal(state) for state in states] == [plies == 8] * 2


def test_mate_on_the_hundredth_ply_wins():
    state = CHESS.parse("7k/8/6K1/8/8/8/8/R7 w - - 99 80")
    results = [CHESS.step(state, CHESS.parse_action(state, move)) for move in ("Ra8#", "Ra7")]
    assert [(CHESS.terminal(after), reward) for after, reward in results] == [(True, 1), (True, 0)]


@pytest.mark.parametrize(
    "text",
    [
        "e2e4 e7e5 g1f3",
        "1. e4 e5 2. Nf3!",
        "startpos moves E2E4 e7e5 g1f3",
        "rnbqkbnr/pppp1ppp/8/4p3/4P3/5N2/PPPP1PPP/RNBQKB1R  b KQkq - 1 2 ",
        "fen rnbqkbnr/pppppppp/8/8/4P3/8/PPPP1PPP/RNBQKBNR b KQkq e3 0 1 moves e5 Nf3",
        'rnbqkbnr/pppp1ppp/8/4p3/4P3/5N2/PPPP1PPP/RNBQKB1R b KQkq - hmvc 1; fmvn 2; id "x";',
    ],
)
def test_a_position_can_be_written_in_several_ways(text):
    assert (
        CHESS.format(CHESS.parse(text))
        == "rnbqkbnr/pppp1ppp/8/4p3/4P3/5N2/PPPP1PPP/RNBQKB1R b KQkq - 1 2"
    )


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("8/8/8/8/8/8/8/K7 w - - 0 1", "missing king"),
        ("k6P/8/8/8/8/8/8/K7 w - - 0 1", "pawns on backrank"),
        ("k7/8/8/8/8/8/8/R6K w - - 0 1", "not to move is in check"),
        ("k7/8/8/8/8/8/8/K7 w KQ - 0 1", "invalid castling rights"),
        ("k7/8/8/8/8/8/8/K7 w - e6 0 1", "invalid ep square"),
        ("k7/8/8 w - - 0 1", "cannot read"),
        ("e2e4 e2e4", "not legal"),
        ("Nf3 a6 d4 a5 Nd2", "more than one move"),
    ],
)
def test_an_impossible_position_is_refused_with_the_reason(text, reason):
    with pytest.raises(ValueError, match=reason):
        CHESS.parse(text)


@pytest.mark.parametrize(
    ("board", "name"),
    [(chess.Board(chess960=True), "Chess960"), (chess.variant.AtomicBoard(), "Atomic")],
)
def test_a_variant_is_refused_by_name(board, name):
    with pytest.raises(ValueError, match=name):
        games.perft(CHESS, board, 1)


def test_a_state_with_any_one_bit_wrong_is_refused_or_still_chess():
    state, refused = CHESS.parse(KIWIPETE), 0
    for field in range(9):
        for square in range(63):
            changed = (*state[:field], state[field] ^ 1 << square, *state[field + 1 :])
            try:
                count = games.perft(CHESS, changed, 2)
            except ValueError:
                refused += 1
            else:
                board = CHESS.to_board(state._make(changed))
                assert count == sum(_replies(board, move) for move in board.legal_moves)
    assert refused > 500


def _replies(board, move):
    after = board.copy()
    after.push(move)
    return after.legal_moves.count()


@pytest.mark.parametrize(
    ("fen", "move", "pays"),
    [
        ("1k1r4/1pp4p/p7/4p3/8/P5P1/1PP4P/2K1R3 w - -", "Rxe5", True),
        ("1k1r3q/1ppn3p/p4b2/4p3/8/P2N2P1/1PP1R1BP/2K1Q3 w - -", "Nxe5", False),
        ("4r2k/8/8/4p3/8/8/4R3/K3R3 w - -", "Rxe5", True),
        ("4r2k/4r3/8/4p3/8/8/4R3/K3R3 w - -", "Rxe5", False),
    ],
)
def test_exchanges_count_the_pieces_behind(fen, move, pays):
    state = CHESS.parse(fen)
    assert breaks_even(state, CHESS.parse_action(state, move)) == pays


def test_features_do_not_depend_on_colour_and_stay_in_range():
    rng, board = np.random.default_rng(1), chess.Board(KIWIPETE)
    for _ in range(300):
        features = [list(CHESS.features(CHESS.from_board(b))) for b in (board, board.mirror())]
        assert features[0] == features[1]
        assert all(0 <= index < CHESS.feature_count for index, _ in features[0])
        board.push(rng.choice(list(board.legal_moves)))
        board = chess.Board() if board.is_game_over() else board


def test_the_material_game_conforms():
    game = games.load("chess", evaluation="material")
    planning.check_model(game, states=5)
    assert list(game.features(game.parse("k7/pp6/8/8/8/8/8/KQ6 b"))) == list(
        enumerate([2, 0, 0, 0, -1])
    )
