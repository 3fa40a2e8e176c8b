"""5 x 100 grids on float32 data that are already on JAX's default device."""

import argparse
import functools

import jax
import jax.numpy as jnp
import numpy as np
from timing import first_and_warm, header, row
from workloads import RATIOS

import jaxreg as jr

CASES = [("gaussian", 100_000, 5000), ("gaussian", 2000, 200_000), ("binomial", 100_000, 1000)]


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def simulate(family: str, rows: int, features: int) -> tuple[jax.Array, jax.Array]:
    """Neighbouring columns have correlation 0.4, and 50 of them matter."""
    keys = jax.random.split(jax.random.key(0), 3)
    noise = jax.random.normal(keys[0], (rows, features))
    X = noise + jnp.roll(noise, 1, axis=1) / 2
    chosen = np.linspace(0, features - 1, 50).astype(int)
    signal = X[:, chosen] @ jax.random.normal(keys[1], (50,)) / 8
    if family == "binomial":
        return X, jax.random.bernoulli(keys[2], jax.nn.sigmoid(2 * signal))
    return X, signal + jax.random.normal(keys[2], (rows,)) / 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shrink", type=int, default=1, help="divide both sides of X by this")
    shrink = parser.parse_args().shrink
    print(jax.devices()[0].device_kind)
    header("Problem", "Call", "First (s)", "Warm (s)", "Largest gap", "Converged")
    for family, rows, features in CASES:
        X, y = simulate(family, rows // shrink, features // shrink)
        fit = functools.partial(jr.path, l1_ratio=RATIOS, family=family)
        for name, function in ("concrete, float64", fit), ("jit, float32", jax.jit(fit)):
            times, path = first_and_warm(functools.partial(function, X, y)), function(X, y)
            row(
                f"{family} {X.shape}",
                name,
                *times,
                f"{np.max(path.gap):.1e}",
                np.all(path.converged),
            )


if __name__ == "__main__":
    main()
