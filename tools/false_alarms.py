"""How often the gate cries wolf: the record against the same claims on fresh seeds.

Fresh seeds stand in for another processor's rounding, which can send a run anywhere that another
seed could. A claim that stops holding always fails the gate, so those are named apart, as tipped.
Exits 1 if more than 1 in 200 of the other checks reports a change or a drift.
"""

import argparse
import sys
from collections import Counter
from dataclasses import replace

import msgspec

from claimcube.claimfiles.model import Claim, Experiment
from claimcube.claimfiles.settings import on_experiment
from claimcube.commands.options import Options
from claimcube.commands.pipeline import judge_claims, producing
from claimcube.commands.selection import choose, load
from claimcube.output.formatting import move
from claimcube.records.comparison import compare

ALLOWED = 1 / 200


def reseeded(claims: list[Claim], first: int) -> list[Claim]:
    fresh: dict[Experiment, Experiment] = {}
    for claim in claims:
        old = claim.assertion.experiment
        seeds = tuple(first + seed for seed in old.grid["seed"])
        fresh.setdefault(old, replace(old, grid={**old.grid, "seed": seeds}))
    return [on_experiment(claim, fresh[claim.assertion.experiment]) for claim in claims]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*")
    parser.add_argument("--rounds", type=int, default=2, help="sets of fresh seeds")
    given = parser.parse_args()
    counts: Counter[str] = Counter()
    options = Options()
    project, records = load(options, or_bundled=False)
    claims = [c for c in choose(project, records, given.patterns, options)[0] if c.assertion]
    # On other text a seed picks a slice, and under max_replicates the seeds are not a fixed set.
    claims = [c for c in claims if "seed" in c.assertion.experiment.grid]
    claims = [c for c in claims if not (c.retests or c.assertion.looks)]
    with producing(options, records, stand_ins=False) as producers:
        for first in range(1000, 1000 * (given.rounds + 1), 1000):
            fresh = reseeded(claims, first)
            for result in judge_claims(fresh, project, records, producers, options):
                if not ((record := result.record) and result.judgement.points):
                    sys.exit(f"{result.id} cannot be compared: {result.reason or 'no record'}")
                # To the gate, other seeds are an edit; here they are the same work.
                same = {"digest": record.digest, "rests_on": record.rests_on}
                difference = compare(record, msgspec.structs.replace(result.judgement, **same))
                tipped = record.verdict == "holds" != result.verdict
                how = "tipped" if tipped else "alarm" if difference.moves else "quiet"
                counts[how] += 1
                if difference.moves:
                    print(f"{result.id}, seeds from {first}: {how}: {move(difference.moves[0])}")
            told = f"{counts['tipped']} tipped, {counts['alarm']} other alarms"
            print(f"{counts.total()} claim checks on fresh seeds: {told}")
    return int(counts["alarm"] > ALLOWED * counts.total())


if __name__ == "__main__":
    sys.exit(main())
