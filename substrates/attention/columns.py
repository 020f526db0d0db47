"""The settings of the scanning columns."""

from dataclasses import dataclass

REWARDS = ("probability", "log-probability")
RIVALRIES = ("habit", "ranked", "rotating")
COUNTINGS = ("chosen", "every")
LONGEST_MENU = 32
LONGEST_SPAN = 4  # past this, an array of every possible context would not fit in memory


@dataclass(frozen=True)
class Columns:
    """What all policies share.

    exploration: the share of training steps on which a column looks at random.
    rate: how fast an offset's value follows its rewards, and a column's habit its choices.
    reward: the probability that a column gave the character, or its log, scaled so that a uniform
        guess earns 0 and certainty 1.
    inhibition: what an offset's value loses for each rival column that uses it.
    rivalry: who counts as using it. Under `habit`, every other column, by the share of its recent
        choices in this bucket. Otherwise columns choose in turn, and those who have taken it at
        this step: always in one order (`ranked`), or starting one column on each time (`rotating`).
    counting: under `chosen`, a column has its own counts for each offset, and adds only to those of
        the offset that it chose. Under `every`, each offset has one table, which counts every step.
    by_bucket: each bucket has counts of its own.
    fall_back: on an unseen context, a column uses the longest end of it that it has seen.
    """

    columns: int
    menu: int  # the offsets are 1 to this
    span: int
    alpha: float
    exploration: float
    rate: float
    reward: str
    inhibition: float
    rivalry: str
    counting: str
    by_bucket: bool
    fall_back: bool

    def __post_init__(self) -> None:
        rules = {
            "columns": (self.columns >= 1, "at least 1"),
            "menu": (1 <= self.menu <= LONGEST_MENU, f"from 1 to {LONGEST_MENU}"),
            "span": (1 <= self.span <= LONGEST_SPAN, f"from 1 to {LONGEST_SPAN}"),
            "alpha": (self.alpha > 0, "above 0"),
            "exploration": (0 <= self.exploration <= 1, "from 0 to 1"),
            "rate": (0 < self.rate <= 1, "above 0 and at most 1"),
            "reward": (self.reward in REWARDS, f"one of: {', '.join(REWARDS)}"),
            "inhibition": (self.inhibition >= 0, "at least 0"),
            "rivalry": (self.rivalry in RIVALRIES, f"one of: {', '.join(RIVALRIES)}"),
            "counting": (self.counting in COUNTINGS, f"one of: {', '.join(COUNTINGS)}"),
        }
        for name, (met, rule) in rules.items():
            if not met:
                raise ValueError(f"{name} is {getattr(self, name)!r}, and must be {rule}")
