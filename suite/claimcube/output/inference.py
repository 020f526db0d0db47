"""How an interval was made, in words."""

from claimcube.labels import describe
from claimcube.verdicts.judgement import Judgement, basis

_INTERVALS = {
    "t": "t-interval",
    "welch": "Welch interval",
    "clustered-t": "cluster-robust t-interval",
    "fieller": "Fieller interval of a ratio of means",
    "binomial": "exact binomial interval",
    "paired-binomial": "score interval of paired rates",
    "two-binomials": "interval of two independent rates",
    "bootstrap-median": "bootstrap interval of the median",
    "wilcoxon": "Wilcoxon interval",
    "mann-whitney": "Mann-Whitney interval",
}


def method_words(method: str, confidence: float = 0.95) -> str:
    name = method.removeprefix("log-").removesuffix("-near-limit")
    words = f"{100 * confidence:.10g}% {_INTERVALS.get(name, f'{name} interval')}"
    if method.startswith("log-"):
        words += " on the logarithms"
    if method.endswith("-near-limit"):
        words += ", widened for scores near their limit"
    return words


def interval_words(judgement: Judgement) -> str:
    """Empty where there is no interval."""
    if (method := judgement.interval_method) is None:
        spans = judgement.every and len(judgement.replicates) > 1 and not judgement.all_equal
        return "range of the replicates" if spans else ""
    words = [method_words(method, judgement.confidence)]
    if judgement.folds:
        words.append(f"corrected for {judgement.folds}-fold cross-validation")
    if judgement.repeats_answers:
        words.append("with each answer counted once")
    if judgement.widened:
        words.append(f"widened since any of {judgement.point_count:,} points could fail")
    if judgement.correct and len(judgement.points) > 1:
        words.append(f"with Holm's correction over {judgement.point_count:,} points")
    if judgement.looks:
        first, *_, last = judgement.looks
        most = basis(judgement.replicate, last)
        words.append(f"widened for {len(judgement.looks)} looks from {first} to {most}")
    return ", ".join(words)


def p_value(chance: float | None) -> str:
    if chance is None:
        return ""
    return "p < 0.0001" if chance < 1e-4 else f"p = {chance:.{3 if chance > 0.04 else 2}g}"


def note(judgement: Judgement) -> str:
    """Beside a verdict in a table, where the interval is other than the usual one."""
    words = interval_words(judgement)
    if not (judgement.interval_method and judgement.point) or words == method_words("t"):
        return ""
    return "; ".join(filter(None, [words, p_value(judgement.point.p_value)]))


def choices(judgement: Judgement) -> list[str]:
    """What the value chose with `.idxmax` or `.idxmin`."""
    return [
        f"{describe(each.labels)} for {describe(each.at)}" if each.at else describe(each.labels)
        for each in judgement.chosen
    ]


def would_decide(judgement: Judgement) -> str:
    """For an inconclusive claim. Empty where its `reason` is all that can be said."""
    if judgement.verdict != "inconclusive" or (point := judgement.point) is None:
        return ""
    if judgement.needed:
        count = basis(judgement.replicate, judgement.needed)
        if point.split or len(judgement.resampled) > 1:
            count += " in all"
        if judgement.clusters:
            count += ", in clusters of today's size,"
        return f"about {count} would decide it, if the estimate and the spread stay the same"
    if judgement.repeats_answers:
        return f"more {' or '.join(judgement.averaged)} labels could decide it; more runs cannot"
    if judgement.folds:
        return "more rounds of cross-validation are unlikely to decide it; more data could"
    if point.estimate in (point.lower, point.upper) and judgement.replicate_count > 1:
        return (
            "more replicates are unlikely to decide it, since the estimate lies on the bound; "
            "`every = true` asks only that each replicate meets it"
        )
    return ""
