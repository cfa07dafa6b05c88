import re
import shutil

import pandas as pd
import pytest
from support import study_of, tables

import oncofed
from oncofed.learning.assessment import Assessment, Estimate
from oncofed.report.page import Section, Verdict
from oncofed.report.sections import answer, training
from oncofed.report.study import write_report

ODD = '<img src="data:," id="odd"> $x^$'
FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync"),
]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Its folder and results. One class has no test sample, and one is too small."""
    matrix, sheet = tables(samples=300, classes=4, signal=0.5)
    sheet["type"] = sheet["type"].replace("type 0", ODD)
    sheet.loc[sheet["type"] == "type 3", "split"] = "train"
    sheet.loc[[1, 2], "type"] = "rare"
    sheet["sex"] = ["female", "male", "male"] * 100
    keys = study_of(
        matrix,
        sheet,
        title=ODD,
        evaluation={"subgroups": ["sex"], "repeats": 2},
        grid={"dropout": [0.1, 0.3]},
    )
    folder = tmp_path_factory.mktemp("report") / "out"
    return folder, oncofed.run(keys, folder).results


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=FLAGS)


def scored(value, metric="accuracy"):
    return Assessment(metrics={metric: Estimate(value=value, low=value - 0.04, high=value + 0.04)})


def test_the_caption_says_why_a_site_has_no_score(study):
    results, unknown = study[1], Estimate(value=None, note="not estimable: no event")
    sites = {
        name: site.replace(federated={"accuracy": unknown}) for name, site in results.sites.items()
    }
    assert answer.site_table(results.replace(sites=sites)).caption.count("no event") == 1


def test_every_table_and_figure_links_to_its_numbers(study):
    folder, results = study
    html = (folder / "report.html").read_text()
    links = re.findall(r'href="figures/([^"]+)"', html)
    assert len(links) == html.count("<figure")
    assert sorted(links) == sorted(path.name for path in (folder / "figures").iterdir())
    gains = pd.read_csv(folder / "figures" / "gain-at-each-site.csv", index_col="Site")
    for name, site in results.sites.items():
        federated, alone = site.federated["accuracy"], site.alone["accuracy"]
        assert gains.loc[name, "Gain"] == pytest.approx(federated.value - alone.value)
        assert gains.loc[name, "Alone low"] == pytest.approx(alone.low)
    confusion = pd.read_csv(folder / "figures" / "confusion.csv", index_col=0)
    assert confusion.to_numpy().tolist() == results.federated.details["confusion"]


@pytest.mark.parametrize(
    ("metric", "federated", "naive", "alone", "tone", "words"),
    [
        ("accuracy", 0.9, 0.3, [0.5, 0.6, 0.7], "good", "better than every site"),
        ("accuracy", 0.9, 0.3, [0.5, 0.6, 0.85], "good", "own model of 2 of 3 sites"),
        ("accuracy", 0.9, 0.3, [0.85, 0.86, 0.87], "neutral", "neither clearly"),
        ("accuracy", 0.7, 0.3, [0.5, 0.6, 0.9], "caution", "worse than the own model of 1 of 3"),
        ("accuracy", 0.7, 0.68, [0.1, 0.1, 0.1], "caution", "not clearly better than a guess"),
        ("nrmse", 0.5, 1.0, [0.7, 0.8, 0.9], "good", "better than every site"),
        ("nrmse", 0.9, 0.5, [], "caution", "not clearly better than a guess"),
        ("nrmse", 0.5, 1.0, [], "good", "NRMSE is 0.500 (0.460 to 0.540)"),
    ],
)
def test_the_opening_claims_no_more_than_the_intervals(
    study, metric, federated, naive, alone, tone, words
):
    results = study[1].replace(
        headline=metric,
        federated=scored(federated, metric),
        baselines={"majority": scored(naive, metric)},
        local={f"hospital {at}": scored(value, metric) for at, value in enumerate(alone)},
    )
    verdict = answer.verdict(results)
    assert verdict.tone == tone
    assert words in verdict.title


def test_without_baselines_the_report_claims_no_gain(tmp_path):
    oncofed.run(study_of(*tables(sites=2)), tmp_path / "out", baselines=False)
    html = (tmp_path / "out" / "report.html").read_text()
    assert "own models are not compared here" in html
    assert "Always the commonest class" in html
    assert "pooled" not in html.partition("Every setting")[0]


def test_an_alarm_reaches_the_opening_and_the_model_card(study, tmp_path, monkeypatch):
    alarm = Section("Late", [Verdict("alarm", "Something is wrong.")])
    monkeypatch.setattr(training, "section", lambda _: alarm)
    write_report(tmp_path, study[1])
    assert "Something is wrong." in (tmp_path / "report.html").read_text().split("</section>")[0]
    assert "Something is wrong." in (tmp_path / "model" / "MODEL_CARD.md").read_text()


def test_the_model_card(study):
    folder, results = study
    card = (folder / "model" / "MODEL_CARD.md").read_text()
    for expected in ("research use only", results.study_digest, f"oncofed {oncofed.__version__}"):
        assert expected in card
    female = results.subgroups["sex"]["female"]
    assert f"| female | {female.units} | {female.metrics['accuracy'].value:.3f} (" in card
    site = results.sites["hospital 1"]
    assert f"| hospital 1 | {site.federated['accuracy'].value:.3f} (" in card
    assert "never predicted: rare" in card
    assert "sample-0" not in card


@pytest.mark.parametrize("width", [1280, 420])
def test_in_a_browser(study, browser, width):
    folder, results = study
    page, requests, errors = browser.new_page(viewport={"width": width, "height": 800}), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: errors.append(message.text))
    page.goto(address := (folder / "report.html").as_uri())

    assert [url for url in requests if not url.startswith("data:")] == [address]
    assert not errors
    assert page.locator("h1").inner_text() == ODD
    assert page.locator("#odd, script").count() == 0
    opening = page.locator(".verdict").first
    assert f"{results.federated.metrics['accuracy'].value:.3f}" in opening.inner_text()
    assert opening.bounding_box()["y"] < 400
    assert page.locator("tr", has_text="type 3").filter(has_text="not estimable").count()
    assert page.locator("svg").count() >= 2
    for link in page.locator("nav a").all():
        assert page.locator(link.get_attribute("href")).count() == 1
    page.get_by_text("Every setting of the study").click()
    assert page.get_by_text("min_class_size").is_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= width
