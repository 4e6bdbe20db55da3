"""Compare Limit Lab's limits with independent ones: `python -m tests.core.independent FOLDER`."""

import argparse
import sys
from pathlib import Path

from threadpoolctl import threadpool_limits

from tests.core.independent import campaign


def _cases(word):
    first, colon, last = word.partition(":")
    if not first.isdigit():
        return [word]
    return range(int(first), int(last)) if colon else [int(first)]


def main():
    parser = argparse.ArgumentParser("python -m tests.core.independent", description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, help="keeps the references; those that are missing are computed")
    add("cases", nargs="*", type=_cases, help="seeds, ranges such as 0:2000, or workspace files")
    add("--bayesian", action="store_true", help="Bayesian limits in place of asymptotic ones")
    add("--reorder", action="store_true", help="give Limit Lab each workspace shuffled")
    add("--effort", type=int, default=1, help="multiplies the references' starts or particles")
    add("--only", choices=["references", "comparison"], help="do just one of the two steps")
    add("--verbose", action="store_true", help="also list the models that agree")
    given = parser.parse_intermixed_args()

    given.folder.mkdir(parents=True, exist_ok=True)
    path = given.folder / ("bayesian.jsonl" if given.bayesian else "asymptotic.jsonl")
    cases = [case for group in given.cases for case in group]
    cases = cases or list(range(150 if given.bayesian else 2000))
    known = campaign.read(path)
    if given.only != "comparison":
        compute = campaign.bayesian_reference if given.bayesian else campaign.asymptotic_reference
        for case in cases:
            if case not in known or known[case]["effort"] < given.effort:
                known[case] = compute(case, given.effort)
                campaign.append(path, known[case])
    if given.only == "references":
        return 0
    usable = {
        case: known[case] for case in cases if case in known and campaign.is_usable(known[case])
    }
    if len(usable) < len(cases):
        print(f"{len(cases) - len(usable)} of {len(cases)} models have no usable reference")
    check = campaign.check_bayesian if given.bayesian else campaign.check_asymptotic
    failed = campaign.compare(usable, check, given.reorder, given.verbose)
    if failed and not given.bayesian and not given.only:
        print("\nThose again, after a longer search for their references:")
        for case in failed:
            if known[case]["effort"] < campaign.SETTLING_EFFORT:
                known[case] = campaign.settled(known[case])
                campaign.append(path, known[case])
        failed = campaign.compare({case: known[case] for case in failed}, check, given.reorder)
    return 1 if failed else 0


if __name__ == "__main__":
    with threadpool_limits(1):
        sys.exit(main())
