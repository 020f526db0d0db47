"""How often the gate cries wolf: the record against the same claims on fresh seeds.

Fresh seeds stand in for another processor's rounding, which can send a run anywhere that another
seed could. Exits 1 if more than 1 claim check in 200 reports a change.
"""

import argparse
import sys
from dataclasses import replace

import msgspec

from claimcube.judging.drift import compare
from claimcube.options import Options
from claimcube.output.words import move
from claimcube.session import Session
from claimcube.spec.model import Claim, Experiment

ALLOWED = 1 / 200


def reseeded(claims: list[Claim], first: int) -> list[Claim]:
    fresh: dict[Experiment, Experiment] = {}
    for claim in claims:
        old = claim.test.experiment
        seeds = tuple(first + seed for seed in old.grid["seed"])
        fresh.setdefault(old, replace(old, grid={**old.grid, "seed": seeds}))
    return [replace(c, test=replace(c.test, experiment=fresh[c.test.experiment])) for c in claims]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*")
    parser.add_argument("--rounds", type=int, default=2, help="sets of fresh seeds")
    given = parser.parse_args()
    checks = changes = drifts = 0
    with Session(Options(), gate=True) as session:
        claims = [c for c in session.select(given.patterns)[0] if c.test]
        claims = [c for c in claims if "seed" in c.test.experiment.grid]
        for first in range(1000, 1000 * (given.rounds + 1), 1000):
            for verdict in session.judge(reseeded(claims, first)):
                if not (verdict.record and verdict.judgement.points):
                    sys.exit(f"{verdict.id} cannot be compared: {verdict.reason or 'no record'}")
                # To the gate, other seeds are an edit; here they are the same claim.
                same = msgspec.structs.replace(verdict.judgement, digest=verdict.record.digest)
                difference = compare(verdict.record, same)
                checks += 1
                changes += bool(difference.changed)
                drifts += difference.drifted
                if difference.moves:
                    how = f"changed {difference.changed}" if difference.changed else "drifted"
                    print(f"{verdict.id}, seeds from {first}: {how}: {move(difference.moves[0])}")
            print(f"{checks} claim checks on fresh seeds: {changes} changed, {drifts} drifted")
    return int(changes > ALLOWED * checks)


if __name__ == "__main__":
    sys.exit(main())
