"""Pictures of results. Each function draws on `ax`, or on a new figure, and returns the axes."""

from jaxreg.errors import needs_extra

with needs_extra("plot"):
    from jaxreg.plot.coefficients import path
    from jaxreg.plot.constraint import geometry
    from jaxreg.plot.losses import cross_validation

__all__ = ["cross_validation", "geometry", "path"]
