"""Twelve common claims about penalties, judged on simulated data. `check(X, y)` takes yours."""

import textwrap

import matplotlib.pyplot as plt

import jaxreg as jr

verdicts = jr.claims.check()
print(verdicts)

COLOURS = {True: "tab:green", False: "tab:red", None: "tab:gray"}
figure, ax = plt.subplots(figsize=(13, 8), layout="constrained")
ax.set(xlim=(0, 1), ylim=(len(verdicts) + 0.5, -0.5))
ax.axis("off")
for x, heading in ((0.03, "Claim"), (0.45, "Verdict"), (0.53, "What is true")):
    ax.text(x, 0, heading, weight="bold", va="center")
for row, verdict in enumerate(verdicts, 1):
    ax.axhline(row - 0.5, color="0.85", linewidth=1)
    ax.text(0, row, str(row), va="center")
    ax.text(0.03, row, textwrap.fill(verdict.claim, 68), va="center")
    ax.text(0.45, row, verdict.label, va="center", weight="bold", color=COLOURS[verdict.holds])
    ax.text(0.53, row, textwrap.fill(verdict.correction, 78), va="center")
figure.savefig("claims_table.png")
