"""The objective and an optimum, from NumPy and SciPy alone, and random problems to try them on."""

import numpy as np
import scipy.optimize
import scipy.sparse
from scipy.special import expit, logsumexp, softmax, xlogy

FAMILIES = ("gaussian", "binomial", "poisson", "multinomial")


def simulate(rows, features, family="gaussian", outputs=None, seed=0, correlation=0.5):
    """Chain-correlated columns, a few of which drive y."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, features))
    for j in range(1, features):
        X[:, j] = correlation * X[:, j - 1] + np.sqrt(1 - correlation**2) * X[:, j]
    count = outputs or (3 if family == "multinomial" else 1)
    coef = random.normal(size=(features, count)) * (random.permutation(features) < 5)[:, None]
    eta = X @ coef / np.sqrt(min(features, 5))
    if family == "gaussian":
        y = 1 + eta + random.normal(size=eta.shape) / 2
        return X, y if outputs else y[:, 0]
    if family == "poisson":
        y = random.poisson(np.exp(np.clip(eta[:, 0], -4, 4)))
    elif family == "binomial":
        y = random.uniform(size=rows) < expit(2 * eta[:, 0])
    else:
        y = (2 * eta + random.gumbel(size=eta.shape)).argmax(axis=1)
    y = y.astype(float)
    y[: max(count, 2)] = np.arange(max(count, 2))  # Every class is present.
    return X, y


class Objective:
    """The documented objective, for `solve`'s arguments."""

    def __init__(self, X, y, alpha, l1_ratio=1.0, family="gaussian", **options):
        self.X = X.toarray() if scipy.sparse.issparse(X) else np.asarray(X, float)
        rows, features = self.X.shape
        y = np.asarray(y, float)
        self.family, self.options = family, options
        self.y = (
            np.eye(int(y.max()) + 1)[y.astype(int)]
            if family == "multinomial"
            else y.reshape(rows, -1)
        )
        self.shape = self.y.shape[1], features
        weights = options.get("sample_weight", np.ones(rows))
        self.weights = weights / np.sum(weights)
        self.offset = np.reshape(options.get("offset", np.zeros(rows)), (rows, -1))
        self.fit_intercept = options.get("fit_intercept", True)
        anchor = self.X[np.argmax(self.weights)]
        self.mean = anchor + self.weights @ (self.X - anchor)
        self.sd = np.sqrt(self.weights @ (self.X - self.mean) ** 2)
        self.sd[self.sd == 0] = 1
        self.seen = self.sd if options.get("standardize") else np.ones(features)
        factor = alpha * np.broadcast_to(options.get("penalty_factor", 1.0), features)
        labels = np.unique(options.get("feature_groups", range(features)), return_inverse=True)[1]
        self.members = (labels[:, None] == np.unique(labels)).astype(float)
        self.l1 = l1_ratio * (factor @ self.members) / np.sqrt(self.members.sum(axis=0))
        self.l2 = (1 - l1_ratio) * factor
        self.grouped = options.get("grouped", family == "gaussian")
        self.low, self.high = (
            np.broadcast_to(b, self.shape) for b in options.get("bounds", (-np.inf, np.inf))
        )

    def __call__(self, coef, intercept):
        coef = np.reshape(coef, self.shape)
        assert np.all((self.low <= coef) & (coef <= self.high))
        return self.loss(self.X @ coef.T + intercept + self.offset)[0] + self.penalty(coef)[0]

    def loss(self, eta):
        y, eta = self.y, np.where(self.weights[:, None] > 0, eta, 0)
        if self.family == "gaussian":
            rows, mean = ((y - eta) ** 2).sum(axis=1) / 2, eta
        elif self.family == "binomial":
            rows, mean = (np.logaddexp(0, eta) - y * eta)[:, 0], expit(eta)
        elif self.family == "poisson":
            mean = np.exp(np.minimum(eta, 300))
            rows = (mean - y * eta + xlogy(y, y) - y)[:, 0]
        else:
            rows, mean = logsumexp(eta, axis=1) - (y * eta).sum(axis=1), softmax(eta, axis=1)
        return self.weights @ rows, self.weights[:, None] * (mean - y)

    def penalty(self, coef):
        seen = coef * self.seen
        squares = seen**2 @ self.members
        norms = np.sqrt(squares.sum(axis=0, keepdims=True) if self.grouped else squares)
        slope = (self.l1 / np.where(norms > 0, norms, np.inf)) @ self.members.T + self.l2
        return (self.l1 * norms).sum() + (self.l2 * seen**2).sum() / 2, slope * seen * self.seen

    def null(self):
        """The objective with the intercept and offset only, or 1 if that is 0."""
        level = np.zeros(self.shape[0])
        if self.fit_intercept and self.family == "gaussian":
            level = self.weights @ (self.y - self.offset)
        elif self.fit_intercept:

            def at(level):
                value, slope = self.loss(level + self.offset)
                return value, slope.sum(axis=0)

            level = scipy.optimize.minimize(at, level, jac=True, tol=1e-12).x
        value = self.loss(level + self.offset)[0]
        return value if value > 1e-14 * (self.weights @ self.y**2).sum() else 1.0

    def minimum(self, steps=300):
        """L-BFGS-B on the positive and negative parts, in standardised units."""
        size = np.prod(self.shape)
        centred = self.X - self.mean * self.fit_intercept
        spread = np.sqrt(self.weights @ centred**2)
        unit = self.null()
        level_step = np.sqrt(unit) if self.family == "gaussian" else 1.0
        step = level_step / np.where(spread > 0, spread, 1)
        level = (
            self.weights
            @ (self.y - self.offset)
            * (self.fit_intercept and self.family == "gaussian")
        )

        def unpack(v):
            up, down = v[: 2 * size].reshape(2, *self.shape) * step
            return up, down, level + v[2 * size :] * level_step * self.fit_intercept

        def evaluate(v):
            up, down, intercept = unpack(v)
            loss, slope = self.loss(centred @ (up - down).T + intercept + self.offset)
            penalty, push = self.penalty(up + down + 1e-12 * step)
            pull = slope.T @ centred
            parts = (
                (pull + push) * step,
                (push - pull) * step,
                slope.sum(axis=0) * level_step * self.fit_intercept,
            )
            return (loss + penalty) / unit, np.concatenate([p.ravel() for p in parts]) / unit

        free = np.full(self.shape[0], np.inf)
        low = np.r_[(np.maximum([self.low, -self.high], 0) / step).ravel(), -free]
        high = np.r_[(np.maximum([self.high, -self.low], 0) / step).ravel(), free]
        found = scipy.optimize.minimize(
            evaluate, np.clip(0, low, high), jac=True, method="L-BFGS-B", bounds=np.c_[low, high],
            options={"maxiter": steps, "ftol": 1e-15, "gtol": 1e-11},
        )  # fmt: skip
        up, down, intercept = unpack(found.x)
        coef = np.clip(up - down, self.low, self.high)
        return self(coef, intercept - coef @ self.mean * self.fit_intercept)

    def error_of(self, fit, *rivals):
        """A lower bound on the fit's error, as a share of the null objective."""
        best = min([self.minimum(), *(self(rival.coef, rival.intercept) for rival in rivals)])
        return (self(fit.coef, fit.intercept) - best) / self.null()


def random_problem(seed, families=FAMILIES, sizes=((16, 3), (16, 14), (48, 8), (32, 40))):
    """Arguments for `solve`, over options, dtypes, scales and rank-deficient designs."""
    random = np.random.default_rng(seed)

    def chance(share):
        return random.uniform() < share

    family = families[random.integers(len(families))]
    rows, features = sizes[random.integers(len(sizes))]
    outputs = 3 if family == "gaussian" and chance(0.2) else None
    X, y = simulate(rows, features, family, outputs, seed, random.choice([0, 0.5, 0.99]))
    if chance(0.3):
        X[:, -1] = (
            random.choice([0, 1]) * X[:, 0]
            - random.choice([0, 2]) * X[:, 1]
            + random.choice([0, 7])
        )
    scale = 10 ** (
        random.uniform(-8, 8, features)
        if chance(0.2)
        else random.uniform(-8, 8) * chance(0.5) + np.zeros(features)
    )
    X = ((X + chance(0.3) * random.normal(size=features) * 5) * scale).astype(
        random.choice([np.float32, np.float64])
    )
    response = 10 ** random.uniform(-8, 8) if family == "gaussian" and chance(0.5) else 1.0
    options = {"family": family, "fit_intercept": chance(0.8), "standardize": chance(0.5)}
    typical = 1 if options["standardize"] else np.median(scale)
    options["alpha"] = 0.0 if chance(0.08) else 10 ** random.uniform(-4, 0) * typical * response
    options["l1_ratio"] = random.choice([0, 0.1, 0.5, 0.99, 1, 1])
    if chance(0.3):
        options["sample_weight"] = np.r_[1, 1, 1, random.integers(0, 4, rows - 3)]
    if chance(0.2):
        options["offset"] = random.normal(size=rows) * response / 2
    groups = np.arange(features)
    if chance(0.2):
        options["feature_groups"] = groups = random.integers(0, features // 2 + 1, features)
    if outputs or family == "multinomial":
        options["grouped"] = chance(0.5)
    if chance(0.3):
        options["penalty_factor"] = random.uniform(0.2, 3, features)[groups] * (
            (groups != groups[0]) | chance(0.5)
        )
    if chance(0.25):
        # At other scales a forced coefficient's penalty is too large for a gap to resolve.
        forced = 0.1 if options["standardize"] and response == 1 else 0
        in_blocks = "feature_groups" in options or options.get("grouped")
        low = random.choice([-np.inf, 0] if in_blocks else [-np.inf, -0.2, 0, forced], features)
        high = random.choice([np.inf, np.inf, 0] if in_blocks else [np.inf, 0.1, 0.5], features)
        options["bounds"] = low * response / scale, high * response / scale
    return X, y * response, options
