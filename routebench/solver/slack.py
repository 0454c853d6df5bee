"""The slack that solvers give a limit, so that rounding does not cost them an exact fit.

Each lies inside the checker's tolerance. The checker takes nothing from here.
"""

from routebench.problems.tolerances import TOLERANCE

# Shares of the limit, in float64: a vehicle's route length; OP's length and PCTSP's prize.
ROUTE_LENGTH_SLACK, TOUR_SLACK = 1e-11, 1e-9
# A share of the limit, for solvers that round every term to a whole number.
INTEGER_SLACK = TOLERANCE / 2
# Shares of the checker's slack on a load, which is none for whole numbers.
LOAD_SLACK, CUT_LOAD_SLACK = 1e-6, 1e-3
# Kool et al. stay this far below OP's limit, on instances in the unit square.
PAPER_LENGTH_MARGIN = 1e-6
