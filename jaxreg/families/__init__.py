"""Families: the loss of one row, with its canonical link."""

from jaxreg.families.base import Family
from jaxreg.families.binomial import Binomial
from jaxreg.families.gaussian import Gaussian
from jaxreg.families.multinomial import Multinomial
from jaxreg.families.poisson import Poisson

FAMILIES: dict[str, Family] = {
    family.name: family for family in (Gaussian(), Binomial(), Poisson(), Multinomial())
}


def get_family(family: str | Family) -> Family:
    """Look a family up by name; a `Family` of the user's own passes through."""
    if isinstance(family, Family):
        return family
    if not isinstance(family, str) or family not in FAMILIES:
        raise ValueError(f"family must be one of {', '.join(FAMILIES)}; got {family!r}.")
    return FAMILIES[family]


__all__ = ["FAMILIES", "Binomial", "Family", "Gaussian", "Multinomial", "Poisson", "get_family"]
