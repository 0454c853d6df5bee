"""All that the search knows of a problem: states in numbered slots, and moves that are numbers.

A game is a module with `new_game`, `solutions` and the functions below. Its NamedTuple `Game` holds
the slots, `length`, the moves to a solution, and `width`, the most moves that a state offers.
"""

from collections.abc import Callable
from types import ModuleType
from typing import Any

from numba.extending import overload

from routebench.neural.tree import packing_game, tour_game

GAMES: dict[str, ModuleType] = {"pack2d": packing_game, "pack3d": packing_game, "tsp": tour_game}


def _by_game(name: str) -> Callable[..., Any]:
    """The function of this name in the module that its first argument is from."""
    functions = {module.Game: getattr(module, name) for module in GAMES.values()}

    def call(game: Any, *arguments: Any) -> Any:
        raise NotImplementedError("only kernels can call this")

    @overload(call, jit_options={"_nrt": False, "forceinline": True}, strict=False)
    def _(game: Any, *arguments: Any) -> Any:
        function = functions[game.instance_class]
        return lambda game, *arguments: function(game, *arguments)

    return call


# (game, source, target)
copy_state = _by_game("copy_state")
# (game, slot, moves) -> how many it has written into `moves`
list_moves = _by_game("list_moves")
# (game, slot, rng) -> a move
random_move = _by_game("random_move")
# (game, slot, move)
play = _by_game("play")
# (game, slot) -> the return of a finished game, which is at most 1; before that, a bound on it
upper_bound = _by_game("upper_bound")
# (game, slot, moves, rows) writes a row of features for each move
describe = _by_game("describe")
