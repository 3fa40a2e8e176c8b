"""A loss and a penalty at unit scale: the objective and its duality gap."""

from jaxreg.problem.gram_loss import GramLoss
from jaxreg.problem.loss import Dual, Loss
from jaxreg.problem.problem import Lanes, Problem
from jaxreg.problem.row_loss import RowLoss

__all__ = ["Dual", "GramLoss", "Lanes", "Loss", "Problem", "RowLoss"]
