"""A methods paragraph to adapt for a paper, and what identifies the study."""

import platform
from importlib import metadata

import tomli_w

from oncofed.records import Json
from oncofed.report import facts
from oncofed.report.page import Code, Folded, Paragraph, Section
from oncofed.report.wording import counted, listed, measure
from oncofed.training.results import Results

ORDER = 90
_ALGORITHMS = {
    "fedavg": "FedAvg",
    "fedprox": "FedProx",
    "fednova": "FedNova",
    "scaffold": "SCAFFOLD",
}
_SCALINGS = {
    "robust": "Features were standardised on each platform with winsorised moments, and clipped",
    "standard": "Features were standardised on each platform",
    "across-platforms": "Features were standardised on each platform",
}
_MISSING = {
    "detection-limit": "Missing values were set to the feature's mean or, where detection clearly "
    "rose with abundance, to an estimate below it.",
    "zero": "Missing values were then set to zero.",
}


def section(results: Results) -> Section:
    return Section(
        "Methods",
        [
            Paragraph(" ".join([design(results), preparation(results), training(results)])),
            Paragraph(evaluation(results)),
            Code(identity(results)),
            Folded("Every setting of the study", [Code(tomli_w.dumps(_set(results.study)))]),
        ],
    )


def design(results: Results) -> str:
    return (
        f"A model to predict {facts.predicted(results)} was trained across "
        f"{counted(len(results.sites), 'site')} with oncofed {results.version}, on "
        f"{results.features.samples:,} training {facts.examples(results)}. The coordinator "
        "received sums over the sites and the counts and scores that each site disclosed, never a "
        "sample."
    )


def preparation(results: Results) -> str:
    study, account = results.study, results.features
    settings, sentences = study["features"], []
    if account.kept:
        platforms = [name for name in results.platforms if name]
        sentences.append(
            f"Preprocessing was fitted on training samples only, and kept {account.kept:,} of "
            f"{account.offered:,} features"
            + (f", measured by {listed(platforms)}." if platforms else ".")
        )
        if account.normalised:
            sentences.append("Each sample was shifted to a common median level.")
        if settings["scaling"] == "across-platforms" and len(results.platforms) == 1:
            sentences.append("Values were not scaled.")
        else:
            sentences.append(_SCALINGS[settings["scaling"]] + ".")
        sentences.append(_MISSING[settings["missing"]])
        if settings["correct_sites"]:
            sentences.append("Each site's additive effect was estimated and removed.")
    if study["covariates"]:
        sentences.append(f"The model also used {listed(study['covariates'], 30)}.")
    return " ".join(sentences)


def training(results: Results) -> str:
    recipe = results.study["training"] | results.chosen
    listed_drugs = results.study["task"].startswith("drug") and results.study["hold_out"] != "drugs"
    if recipe["algorithm"] == "summed-gradients" and listed_drugs:
        how = (
            "a kernel regression of all drugs was solved from sums over the sites, with settings "
            "chosen by validation"
        )
    elif recipe["algorithm"] == "summed-gradients":
        how = "the sites' gradients were summed, and the coordinator took each step"
    else:
        how = (
            f"the sites trained the network '{recipe['network']}' locally, and their updates were "
            f"combined by {_ALGORITHMS[recipe['algorithm']]} for up to "
            f"{counted(recipe['rounds'], 'round')}"
        )
    text = f"Under the recipe '{results.study['recipe']}', {how}."
    if results.study["task"] == "survival":
        text += (
            " The loss was Cox's partial likelihood, stratified by site, with Breslow's treatment "
            "of ties."
        )
    if any(point.validation is not None for point in results.curve) or results.grid:
        text += f" Validation used {facts.units(results)} held out of the training data."
    if privacy := results.study["privacy"]:
        text += (
            f" The study ran under differential privacy, with ε = {privacy['epsilon']:g} and "
            f"δ = {privacy['delta']:g}."
        )
    return text


def evaluation(results: Results) -> str:
    tested, units = results.federated, facts.units(results)
    metrics = listed([measure(metric).name for metric in tested.metrics], 12)
    text = (
        f"The model was scored on {tested.examples:,} test {facts.examples(results)} of "
        f"{tested.units:,} {units} that had no part in preprocessing, training or tuning"
    )
    if results.study["evaluation"]["one_sample_per_patient"]:
        text += ", with one random sample of each"
    text += (
        f". The metrics ({metrics}) came from sums over the sites. Their 95% intervals treat "
        f"{units} as independent, with variances from influence functions."
    )
    if testers := facts.testing_sites(results):
        text += f" All the {facts.examples(results)} of {listed(testers)} were for testing only."
    if groups := results.findings.get("risk-groups"):
        text += (
            f" For scoring, times were grouped in intervals of {groups['interval']:g} "
            f"({results.study['time']})."
        )
    if "coverage" in results.findings.get("trust", {}):
        text += (
            " Probabilities were calibrated by temperature scaling, and 95% conformal prediction "
            "sets were derived, both on validation samples."
        )
    if results.local:
        text += (
            " For comparison, the same recipe was trained at each site alone and on all data "
            f"pooled, and scored on the same test {facts.examples(results)}."
        )
    return text


def identity(results: Results) -> str:
    libraries = ", ".join(f"{name} {metadata.version(name)}" for name in ("torch", "numpy"))
    return (
        f"Study hash (SHA-256): {results.study_digest}\n"
        f"Seed: {results.study['seed']}\n"
        f"Versions: oncofed {results.version}, Python {platform.python_version()}, {libraries}"
    )


def _set(value: Json) -> Json:
    """Without the keys that are unset, which TOML cannot write."""
    return {
        key: _set(inner) if isinstance(inner, dict) else inner
        for key, inner in value.items()
        if inner is not None and not (isinstance(inner, list) and None in inner)
    }
