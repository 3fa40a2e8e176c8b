"""Input checks. A concrete value that fails one raises; a traced one marks the fit invalid."""

from jaxreg.inputs.options import Options, read
from jaxreg.inputs.values import Checks, as_matrix, as_real

__all__ = ["Checks", "Options", "as_matrix", "as_real", "read"]
