"""Every speed and memory benchmark, as one Markdown table: python benchmarks/run.py"""

import subprocess
import sys
from pathlib import Path

SCRIPTS = (
    "closed_form",
    "default_fit",
    "wide",
    "formulas",
    "averages",
    "reading",
    "softmax_predictions",
    "generative",
    "nuts",
    "against_release report",
    "grouped",
    "ordinal speed",
    "smooths mgcv scaling",
    "pymc_model",
    "gaussian_process search scale",
    "approximations",
    "draws_memory --only logistic",
    "out_of_core",
    "large_comparison",
)

if __name__ == "__main__":
    print("| work | figure | target | | detail |\n|---|---|---|---|---|", flush=True)
    # A process each, so that none inherits another's memory or compiled models.
    for script in SCRIPTS:
        name, *options = script.split()
        subprocess.run(
            [sys.executable, Path(__file__).with_name(f"{name}.py"), *options], check=True
        )
