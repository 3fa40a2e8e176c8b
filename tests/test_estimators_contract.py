"""scikit-learn's own checks, none of them excused."""

from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from jaxreg import estimators

ALL = [getattr(estimators, name)() for name in estimators.__all__]


@parametrize_with_checks(ALL)
def test_scikit_learn_check(estimator, check):
    check(estimator)


def test_column_names_are_checked():
    for estimator in ALL:
        check_dataframe_column_names_consistency(type(estimator).__name__, estimator)
