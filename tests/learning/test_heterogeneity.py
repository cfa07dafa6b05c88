"""The heterogeneity check, against real permutations."""

import numpy as np
import pytest
from support import federation_of, study_of, tables

from oncofed.learning import heterogeneity
from oncofed.report.sections.heterogeneity import section
from oncofed.training.conduct import conduct


def from_sums(sites):
    def total(parts):
        return {name: sum(part[name] for part in parts) for name in parts[0]}

    first = total([heterogeneity.totals(z) for z in sites])
    centre = first["sum"] / first["count"]
    return heterogeneity.compare(first | total([heterogeneity.spreads(z, centre) for z in sites]))


def share_between(sites):
    within = sum(((z - z.mean(0)) ** 2).sum() for z in sites)
    everyone = np.concatenate(sites)
    return 1 - within / ((everyone - everyone.mean(0)) ** 2).sum()


def test_sums_give_the_distribution_over_random_partitions():
    random = np.random.default_rng(0)
    z, cuts = random.standard_t(4, (120, 6)) * [3, 2, 1, 1, 1, 1], [8, 40]
    z[:8] += 0.8
    found = from_sums(np.split(z, cuts))
    dealt = np.array([share_between(np.split(random.permutation(z), cuts)) for _ in range(4000)])
    assert found.between_sites == pytest.approx(share_between(np.split(z, cuts)))
    assert found.by_chance == pytest.approx(dealt.mean(), rel=0.03)
    assert found.by_chance_at_most == pytest.approx(np.quantile(dealt, 0.95), rel=0.05)
    assert found.p_value == pytest.approx((dealt >= found.between_sites).mean(), abs=0.03)


def test_nothing_is_said_without_variance_or_a_second_site():
    z = np.random.default_rng(0).normal(size=(30, 2))
    assert from_sums([np.ones((20, 2)), np.ones((10, 2))]) is None
    assert from_sums([z, z[:0]]) is None


@pytest.mark.parametrize(
    ("site", "shift", "differing"),
    [
        ("hospital", 0, set()),
        ("hospital", 1, {"measurements"}),
        ("type", 0, {"measurements", "outcomes"}),
    ],
)
def test_a_study_says_in_what_its_sites_differ(site, shift, differing):
    matrix, sheet = tables(features=60)
    matrix.loc[(sheet["hospital"] == "hospital 0").to_numpy(), matrix.columns[::2]] += shift
    keys = study_of(matrix, sheet, {"site": site}, explain={"enabled": False})
    study, federation = federation_of(keys | {"training": {"network": "linear", "rounds": 1}})
    results = conduct(federation, study)[1]
    found = results.findings["heterogeneity"]
    assert {aspect for aspect, one in found.items() if one["differ"]} == differing
    assert ("no more than" in section(results).blocks[0].title) == (not differing)
