"""The design matrix: centring, scaling and products with X, wherever and however it is held."""

from jaxreg.design.base import Columns, Design, Moments
from jaxreg.design.dense import DenseColumns, DenseDesign
from jaxreg.design.product import product
from jaxreg.design.sparse import SparseColumns, SparseDesign

__all__ = [
    "Columns",
    "DenseColumns",
    "DenseDesign",
    "Design",
    "Moments",
    "SparseColumns",
    "SparseDesign",
    "product",
]
