"""Fit 500 elastic nets to the diabetes data, cross-validate them, and draw quickstart.png."""

from matplotlib import pyplot
from sklearn.datasets import load_diabetes

import jaxreg as jr
from jaxreg import plot

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
X = (X - X.mean()) / X.std(ddof=0)  # So that the coefficients can be compared in one picture.
ratios = [0.1, 0.5, 0.7, 0.9, 1.0]

path = jr.path(X, y, l1_ratio=ratios, alphas=100)
print(path, end="\n\n")

# standardize=True scales each fold by its own training rows.
cv = jr.cross_validate(X, y, l1_ratio=ratios, alphas=100, standardize=True)
print(cv, cv.one_se, sep="\n\n")

figure, (left, right) = pyplot.subplots(1, 2, figsize=(11, 4.2), layout="constrained")
plot.path(path[-1], labels=10, ax=left).set_title("The lasso path")
plot.cross_validation(cv, ax=right).set_title("10-fold cross-validation")
figure.savefig("quickstart.png", dpi=110)
