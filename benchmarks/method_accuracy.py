"""How far skew EP and inference="auto" are from long NUTS runs."""

from harness import record
from long_runs import long_runs, parser, true_gaps

SKEW_EP_CASES = ("wdbc", "Challenger", "Pima", "birthwt", "mtcars")


def skew_ep_gaps(result):
    """The worst probability, and the worst end of a 95% interval in sds."""
    (end,) = result.trial("skew_ep").judgements("intervals")
    return result.trial("skew_ep").rows.gap.max(), end.gap


def main(options):
    skew, silent, warned = {}, 0, 0
    print("| data | auto chose | largest gap, in tolerances | warned |\n" + "|---" * 4 + "|")
    for name, _, _, result in long_runs(options):
        if name in SKEW_EP_CASES:
            skew[name] = skew_ep_gaps(result)
        fit, gaps = result.fits["auto"], true_gaps(result, "auto")
        warns = not fit.summary().attrs["choice"].startswith("Chose")
        worst = max(gaps, key=gaps.get)
        silent, warned = silent + (gaps[worst] > 1 and not warns), warned + warns
        name += "" if result.trusted else " (NUTS untrusted)"
        row = name, fit.inference_, f"{gaps[worst]:.2f}, on {worst}", "yes" if warns else ""
        print("|", " | ".join(row), "|", flush=True)
    print()
    for name, (probability, end) in skew.items():
        record(f"Skew EP on {name}: worst probability", probability, at_most=0.015)
        record(f"Skew EP on {name}: worst end of an interval, in sds", end, at_most=0.12)
    detail = f"it warned on {warned}"
    record("auto: data sets past a tolerance with no warning", silent, at_most=0, detail=detail)


if __name__ == "__main__":
    main(parser(__doc__).parse_args())
