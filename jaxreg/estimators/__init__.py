"""scikit-learn's linear models, with its parameters and meanings, fitted by jaxreg.

Each also takes `penalty_factor` and `standardize`, as `jaxreg.solve` does, and reports `dual_gap_`.
"""

from jaxreg.errors import needs_extra

with needs_extra("sklearn"):
    from jaxreg.estimators.elastic_net import ElasticNet, Lasso
    from jaxreg.estimators.elastic_net_cv import ElasticNetCV, LassoCV
    from jaxreg.estimators.logistic import LogisticRegression
    from jaxreg.estimators.logistic_cv import LogisticRegressionCV
    from jaxreg.estimators.ridge import Ridge
    from jaxreg.estimators.ridge_cv import RidgeCV

__all__ = [
    "ElasticNet",
    "ElasticNetCV",
    "Lasso",
    "LassoCV",
    "LogisticRegression",
    "LogisticRegressionCV",
    "Ridge",
    "RidgeCV",
]
