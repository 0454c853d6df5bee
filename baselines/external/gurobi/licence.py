"""Gurobi's environment, how a model is run in it, and how large a one its licence allows."""

import time as clock
from functools import cache
from typing import Any

from routebench.common.errors import Skip

# That of the licence that comes with pip, in variables and in constraints.
_RESTRICTED_SIZE = 2000


@cache
def environment() -> Any:
    import gurobipy

    try:
        return gurobipy.Env(params={"OutputFlag": 0, "Threads": 1})
    except gurobipy.GurobiError as error:
        raise Skip(f"Gurobi has no usable licence ({error}); see gurobi.com/academia") from error


def optimise(model: Any, callback: Any, deadline: float, **settings: float) -> None:
    """To a proof, or until `deadline`."""
    limits = {"MIPGap": 0, "TimeLimit": max(deadline - clock.monotonic(), 0)}
    for name, value in (settings | limits).items():
        model.setParam(name, value)
    model.optimize(callback)


@cache
def most_variables() -> int:
    import gurobipy

    with gurobipy.Model(env=environment()) as model:
        model.addVars(_RESTRICTED_SIZE + 1)
        try:
            model.optimize()
        except gurobipy.GurobiError as error:
            if error.errno != gurobipy.GRB.Error.SIZE_LIMIT_EXCEEDED:
                raise Skip(f"Gurobi does not run: {error}") from error
            return _RESTRICTED_SIZE
    return 2**31
