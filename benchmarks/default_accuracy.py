"""The default fit on real tables against long runs of NUTS, beside its own estimate of its error.

Each figure is a largest gap in tolerances, and includes NUTS's own error. That is about 0.25 for an
interval's end from 20,000 draws.
"""

import argparse
import re
import warnings

import real_tables
from harness import record
from long_runs import true_gaps

import bayeslin as bl

# Softmax is held to every tolerance on these, and elsewhere to its own estimate.
EASIER = "iris", "wine", "penguins"


def stated_error(fit):
    figure, unit = re.search(r"([\d.]+)(%| times)", fit.summary().attrs["choice"]).groups()
    return float(figure) / (100 if unit == "%" else 1)


def main(options):
    nuts = bl.NUTS(draws=options.draws, tune=300, progress=False)
    outside, understated, sampled = [], [], []
    print(
        "| table | choice | stated error | coefficients | intervals | probabilities | decisions |"
    )
    print("|---" * 7 + "|")
    for name in options.only:
        X, y = real_tables.load(name)
        model = bl.LogisticRegression()
        result = bl.compare(model, X, y, methods=["auto"], reference=nuts, random_state=0)
        (fit,) = (fit for label, fit in result.fits.items() if label != "nuts")
        gaps, stated = true_gaps(result, "auto"), stated_error(fit)
        worst = max(gaps.values())
        if len(fit.classes_) == 2 or name in EASIER:
            outside += [name] * (worst > 1)
        else:
            understated += [name] * (worst > max(2 * stated, 1))
        sampled += [name] * (len(fit.classes_) == 2 and fit.inference_ == "nuts")
        figures = " | ".join(f"{figure:.2f}" for figure in (stated, *gaps.values()))
        doubt = "" if result.trusted else " (NUTS untrusted)"
        print(f"| {name}{doubt} | {fit.inference_} | {figures} |", flush=True)
    print()
    for work, names in (
        ("tables outside a tolerance", outside),
        ("other tables where the error is over twice as stated", understated),
        ("two-class tables that need NUTS", sampled),
    ):
        record(f"The default fit: {work}", len(names), at_most=0, detail=", ".join(names))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=5000, help="in each of NUTS's four chains")
    parser.add_argument("--only", nargs="+", default=real_tables.NAMES, help="these tables")
    warnings.simplefilter("ignore")
    main(parser.parse_args())
