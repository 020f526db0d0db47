"""A cached check of 500 cells whose data has been edited many times, beside one after one edit."""

import contextlib
import time

from benchmarks.engine import ALL_CELLS, CHECK, grid
from benchmarks.timing import Scratch
from claimcube.results.cells.store import Shelf, Store
from claimcube.results.dependencies.links import NOTHING
from claimcube.results.dependencies.of_files import File

READER = "def measure(a, b):\n    return {'x': a + b + int(open('data.txt').read())}\n"


class EditedData(Scratch):
    def setup(self):
        self.make(trial_py=READER, data_txt="0", claims__t_toml=grid(5) + ALL_CELLS)
        self.checks = {edits: [*CHECK, "--cache", str(edits)] for edits in (1, 200)}
        for check in self.checks.values():
            self.cost(*check)
        self.add_versions(self.root / "200", 199)
        (self.root / "data.txt").write_text("1")
        for check in self.checks.values():
            self.cost(*check)

    def add_versions(self, cache, count):
        """The rows that checks would leave, which would take them minutes."""
        with contextlib.closing(Store(cache)) as store:
            with store._database.transaction() as db:
                keys = db.execute("SELECT project, scope, call FROM latest").fetchall()
            shelf = Shelf(*keys[0][:2], is_today=True)
            rows = store.latest(shelf, [call for _, _, call in keys])
            for edit in range(count):
                rest = store.put_link(NOTHING, {File("data.txt"): f"edit {edit}"})
                store.put(shelf, [row._replace(rest=rest, stored=time.time()) for row in rows])

    def track_after_200_edits_over_after_one(self):
        return self.ratio(self.checks[200], self.checks[1], pairs=9)

    track_after_200_edits_over_after_one.unit = "times"
