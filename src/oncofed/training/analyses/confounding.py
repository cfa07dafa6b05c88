"""Did the model learn the cancer or the hospital? Shortcuts are scored on the test samples."""

from typing import Literal

from oncofed.learning.assessment import Estimate, proportion
from oncofed.learning.histograms import signed_edges
from oncofed.models.model import Model
from oncofed.records import Json, Record
from oncofed.site.operations.confounding import ClassesFromSite, CountEarlyEvents, ResponsesFromSite
from oncofed.training.consortium import Consortium
from oncofed.training.evaluation import assess_scores
from oncofed.training.missingness import anything_missing, try_missingness

Level = Literal["clear", "caution", "alarm"]
LEVELS: tuple[Level, ...] = ("clear", "caution", "alarm")
# Shares of the model's lead over chance that a shortcut reaches by itself.
_CAUTION, _ALARM = 1 / 3, 1 / 2
_SMALLEST_LEAD = 0.1
# Shares of a drug's variance in response that lie between sites.
_CAUTION_FOR_DRUGS, _ALARM_FOR_DRUGS = 0.1, 0.25


class Confounding(Record):
    """A check that does not apply to the study has no entry in `checks`."""

    checks: dict[str, Level] = {}
    """`site`, `missingness` and `classes`."""
    scores: dict[str, Estimate] = {}
    """The headline metric of `model`, `chance`, `site`, `missingness` and `within_sites`."""
    variance_between_sites: float | None = None
    one_site: bool = False
    anything_missing: bool = False
    missingness_follows_abundance: bool = False
    single_site_classes: list[str] = []

    @property
    def verdict(self) -> Level | None:
        """None if nothing was found, but the site could not be checked."""
        worst = LEVELS[max(map(LEVELS.index, self.checks.values()), default=0)]
        return worst if worst != "clear" or "site" in self.checks else None


def analyse(consortium: Consortium, model: Model) -> Json:
    found = Confounding(
        one_site=len(consortium.federation.sites) == 1,
        anything_missing=anything_missing(consortium),
    )
    check = {"classification": _classes, "survival": _survival}.get(model.outcome.task, _drugs)
    found = check(consortium, found)
    if found.one_site:
        found = found.replace(checks=found.checks | {"site": "caution"})
    return {"verdict": found.verdict} | found.model_dump()


def _classes(consortium: Consortium, found: Confounding) -> Confounding:
    sums, floor = consortium.federation.sum(ClassesFromSite()), consortium.study.policy.min_count
    samples, classes = int(sums["samples"]), consortium.task.outcome.names["classes"]
    if not found.one_site:
        alone = (sums["sole"] > 0) & (sums["tested elsewhere"] < floor)
        found = found.replace(
            checks={"classes": LEVELS[int(alone.any()) + int(alone.mean() >= _ALARM)]},
            single_site_classes=[name for name, one in zip(classes, alone, strict=True) if one],
        )
    if samples < floor:
        return found
    scores = {name: proportion(int(sums[name]), samples) for name in ("model", "chance", "site")}
    checks = found.checks | {"site": _level(scores["site"], scores)}
    found = found.replace(checks=checks, scores=scores)
    if found.anything_missing:
        tried = try_missingness(consortium, len(classes), {})
        score = proportion(int(tried.scores["right"]), samples)
        return _with_missingness(found, score, tried.follows_abundance)
    return found


def _survival(consortium: Consortium, found: Confounding) -> Confounding:
    """Scoring the site alone would reveal each site's times, so the site is held fixed instead."""
    federation, task = consortium.federation, consortium.task
    metrics = assess_scores(federation, task).metrics
    overall, within = metrics["c_index"], metrics["c_index_within_sites"]
    if overall.value is None or within.value is None or within.high is None:
        return found
    lost = (overall.value - within.value) / max(overall.value - 0.5, _SMALLEST_LEAD)
    found = found.replace(
        checks={
            "site": _graded(lost, _CAUTION, _ALARM) if within.high < overall.value else "clear"
        },
        scores={"model": overall, "chance": Estimate(value=0.5), "within_sites": within},
    )
    floor = consortium.study.policy.min_count
    if found.anything_missing and federation.sum(CountEarlyEvents())["patients"].min() >= floor:
        tried = try_missingness(consortium, 2, {"edges": signed_edges(255)})
        index = task.metrics(tried.scores)["c_index"]
        # An interval as if each event were one trial, which errs on the wide side.
        events = float(tried.scores["histogram"][1].sum())
        score = proportion(float(index.value) * events, events)
        return _with_missingness(found, score, tried.follows_abundance)
    return found


def _drugs(consortium: Consortium, found: Confounding) -> Confounding:
    sums = consortium.federation.sum(ResponsesFromSite())
    if sums["responses"] < consortium.study.policy.min_count or not sums["consortium"]:
        return found
    share = max(0.0, float(1 - sums["site"] / sums["consortium"]))
    level = _graded(share, _CAUTION_FOR_DRUGS, _ALARM_FOR_DRUGS)
    return found.replace(checks={"site": level}, variance_between_sites=share)


def _with_missingness(found: Confounding, score: Estimate, follows_abundance: bool) -> Confounding:
    level = _level(score, found.scores)
    if follows_abundance and level == "alarm":
        level = "caution"
    return found.replace(
        checks=found.checks | {"missingness": level},
        scores=found.scores | {"missingness": score},
        missingness_follows_abundance=follows_abundance,
    )


def _level(shortcut: Estimate, scores: dict[str, Estimate]) -> Level:
    """A shortcut counts only if its whole interval lies above chance."""
    chance, model = scores["chance"].value or 0, scores["model"].value or 0
    if shortcut.value is None or shortcut.low is None or shortcut.low <= chance:
        return "clear"
    return _graded(
        (shortcut.value - chance) / max(model - chance, _SMALLEST_LEAD), _CAUTION, _ALARM
    )


def _graded(share: float, caution: float, alarm: float) -> Level:
    return LEVELS[(share >= caution) + (share >= alarm)]
