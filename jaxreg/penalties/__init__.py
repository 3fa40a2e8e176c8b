"""Penalties: each knows its value, its prox, its conjugate and where its kinks lie."""

from jaxreg.penalties.base import Penalty
from jaxreg.penalties.elastic_net import ElasticNet
from jaxreg.penalties.group import GroupElasticNet

__all__ = ["ElasticNet", "GroupElasticNet", "Penalty"]
