import pytest

from oncofed.errors import InputError
from oncofed.study.loading import load_study, parse_override

STUDY = """
task = "classification"
label = "type"
[data]
matrix = "data/matrix.csv"
patient = "patient"
simulate_sites = 3
"""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "study.toml").write_text(STUDY)
    return tmp_path / "study.toml"


def test_paths_are_relative_to_the_file(path):
    assert load_study(path).data.matrix == path.parent / "data/matrix.csv"


def test_a_site_overrides_the_shared_table(path):
    sources = load_study(path, {"sites.a.matrix": "a.csv", "sites.b.patient": "donor"}).sources()
    assert (sources["a"].matrix.name, sources["a"].patient) == ("a.csv", "patient")
    assert (sources["b"].matrix.name, sources["b"].patient) == ("matrix.csv", "donor")


def test_overrides_are_toml_or_bare_text():
    assert parse_override("training.hidden=[8]") == ("training.hidden", [8])
    assert parse_override("data.site=cancer type") == ("data.site", "cancer type")


def test_setting_one_way_of_making_sites_replaces_the_other(path):
    data = load_study(path, {"data.site": "hospital"}).data
    assert (data.site, data.simulate_sites) == ("hospital", None)


def test_the_hash_covers_settings_but_no_paths(path):
    digest = load_study(path).digest()
    assert load_study(path, {"data.matrix": "elsewhere.csv"}).digest() == digest
    assert load_study(path, {"seed": 1}).digest() != digest
    assert "matrix.csv" not in str(load_study(path).shared())


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"data.patinet": "x"}, r"study.toml: unknown key `data.patinet` \(did you mean `patient`"),
        ({"label": ""}, "needs `label`"),
        ({"recipe": "magic"}, "'magic' is unknown; choose from default"),
        ({"training.rounds": 0}, "`training.rounds`"),
        ({"policy.min_count": 1}, "`policy.min_count`"),
        ({"covariates": ["type"]}, "is what the study predicts"),
        ({"grid.colour": [1]}, "colour"),
        ({"task.deep": 1}, "is a value, not a table"),
        ({"format": 2}, "has format 2"),
    ],
)
def test_a_bad_study_names_the_key(path, overrides, message):
    with pytest.raises(InputError, match=message):
        load_study(path, overrides)


def test_broken_toml_names_the_line(path):
    path.write_text(STUDY + "oops\n")
    with pytest.raises(InputError, match="line 8"):
        load_study(path)
