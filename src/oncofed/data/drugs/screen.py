"""One screen: its samples, responses and compounds, split and, for drug sensitivity, labelled.

Beside the columns that `Cohort` names, `responses` has `metric` and `sensitive` (the scale),
`imputed`, and for drug sensitivity `label`. Each row carries all it needs, so screens can be dealt
and pooled without their scales or thresholds mixing.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from oncofed.data.cohort import Cohort
from oncofed.data.drugs import waterfall
from oncofed.data.drugs.chemistry import FINGERPRINTS
from oncofed.data.drugs.compounds import read_compounds, structure_keys
from oncofed.data.drugs.names import drug_key, drug_positions, tidy_drugs
from oncofed.data.drugs.responses import read_responses
from oncofed.data.keys import keys_of, mix
from oncofed.data.loading import load_cohort
from oncofed.data.splitting import split
from oncofed.data.tables import name_of
from oncofed.errors import InputError
from oncofed.study.schema import Study
from oncofed.study.sources import Source

_PUBLISHED_MAX_MISSING = 59


def load_screen(source: Source, study: Study) -> Cohort:
    _check(source, study)
    assert source.response is not None
    cohort = load_cohort(source, study)
    known = set(cohort.sheet.index)
    responses = read_responses(source.responses, source.response, known, study.synonyms)
    cohort = _matched(cohort if known else _samples_of(responses), responses, source)
    cohort = _merged(_chosen(cohort, source, study))
    cohort = _with_compounds(_complete_enough(cohort, source, study), source, study)
    cohort = split(_with_units(cohort, study), source, study)
    scale = {"metric": source.response.metric, "sensitive": source.response.sensitive}
    cohort = replace(cohort, responses=responses_of(cohort).assign(imputed=False))
    published = study.recipe == "hfdl" and study.hold_out == "samples"
    if published if study.impute_responses is None else study.impute_responses:
        cohort = _imputed(cohort)
    cohort = replace(cohort, responses=responses_of(cohort).assign(**scale))
    if study.task == "drug-sensitivity":
        cohort = _labelled(cohort, study)
    return _responding(cohort)


def responses_of(cohort: Cohort) -> pd.DataFrame:
    assert cohort.responses is not None
    return cohort.responses


def _check(source: Source, study: Study) -> None:
    described = source.structures is not None or source.drug_features is not None
    new_drugs, labels = study.hold_out == "drugs", study.task == "drug-sensitivity"
    problems = {
        "A drug study needs `responses`. Add it under [data] or [sites.NAME].": (
            source.responses is None
        ),
        'Declare the responses, as in response = { metric = "ln IC50", sensitive = "low" }.': (
            source.response is None
        ),
        'The study names no `matrix`. Add one, or set hold_out = "drugs" to model compounds.': (
            not new_drugs and not source.matrix_files()
        ),
        'hold_out = "drugs" needs the compounds\' `structures` or `drug_features`. Add either.': (
            new_drugs and not described
        ),
        "A drug that is held out has no training responses to set its classes' thresholds. With "
        'hold_out = "drugs", use task = "drug-response".': new_drugs and labels,
        '`drugs_per_site` deals pairs. Set hold_out = "pairs" and `simulate_sites`.': (
            source.drugs_per_site and not (study.hold_out == "pairs" and source.simulate_sites)
        ),
        '`impute_responses` needs task = "drug-sensitivity" and hold_out = "samples".': (
            study.impute_responses and not (labels and study.hold_out == "samples")
        ),
    }
    for message, found in problems.items():
        if found:
            raise InputError(message)


def _samples_of(responses: pd.DataFrame) -> Cohort:
    """A screen without matrix and sheet knows its samples from the responses."""
    names = np.array(responses["sample_id"].unique(), object)
    return Cohort(
        values=np.zeros((len(names), 0), np.float32),
        features=[],
        sheet=pd.DataFrame(index=pd.Index(names, object, name="sample_id")),
        patients=names,
        platforms=np.full(len(names), "", object),
        test=np.zeros(len(names), bool),
    )


def _keeping(cohort: Cohort, kept: pd.Series, otherwise: str) -> Cohort:
    kept_ones = replace(cohort, responses=responses_of(cohort)[kept])
    return kept_ones.noting(otherwise, (~kept).sum())


def _responding(cohort: Cohort) -> Cohort:
    used = cohort.sheet.index.isin(responses_of(cohort)["sample_id"].unique())
    if used.all():
        return cohort
    return cohort.take(used).noting("samples without a response", (~used).sum())


def _matched(cohort: Cohort, responses: pd.DataFrame, source: Source) -> Cohort:
    matched = responses["sample_id"].isin(cohort.sheet.index)
    if not matched.any():
        raise InputError(
            f"{name_of(source.responses)} names none of the study's samples: it has "
            f"{', '.join(map(repr, responses['sample_id'].unique()[:3]))} and the study "
            f"{', '.join(map(repr, cohort.sheet.index[:3]))}. Use the same identifiers in both."
        )
    cohort = replace(cohort, responses=responses)
    return _responding(_keeping(cohort, matched, "responses of samples that were left out"))


def _chosen(cohort: Cohort, source: Source, study: Study) -> Cohort:
    """The study's own list of drugs, in its spelling. A screen need not have them all."""
    if study.drugs is None:
        return cohort
    responses, wanted = responses_of(cohort), tidy_drugs(study.drugs, study.synonyms, "`drugs`")
    position = drug_positions(responses["drug"], wanted)
    if (position < 0).all():
        raise InputError(
            f"{name_of(source.responses)} has none of the study's `drugs`; it has "
            f"{', '.join(responses['drug'].unique()[:3])} and so on. Add `synonyms` if the same "
            "drugs go by other names."
        )
    return replace(cohort, responses=responses.assign(drug=wanted[position])[position >= 0])


def _merged(cohort: Cohort) -> Cohort:
    responses = responses_of(cohort)
    means = responses.groupby(["sample_id", "drug"], as_index=False)["value"].mean()
    repeats = len(responses) - len(means)
    return replace(cohort, responses=means).noting("repeated responses merged", repeats)


def _complete_enough(cohort: Cohort, source: Source, study: Study) -> Cohort:
    limit = study.max_missing_responses
    if limit is None and study.recipe != "hfdl":
        return cohort
    limit = _PUBLISHED_MAX_MISSING if limit is None else limit
    missing = len(cohort) - responses_of(cohort).groupby("drug")["value"].transform("size")
    if missing.min() > limit:
        raise InputError(
            f"{name_of(source.responses)}: every drug lacks the responses of {missing.min()} "
            f"samples or more, and {limit} are allowed. Raise `max_missing_responses`."
        )
    return _keeping(cohort, missing <= limit, "responses to drugs with too many missing")


def _with_compounds(cohort: Cohort, source: Source, study: Study) -> Cohort:
    """Only a compound that is held out cannot do without descriptors."""
    if source.structures is None and source.drug_features is None:
        return cohort
    drugs = responses_of(cohort)["drug"]
    # The published networks are dense, and would be three times the size with all fingerprints.
    sparse = study.hold_out == "drugs" and not study.training.local
    fingerprints = FINGERPRINTS if sparse else FINGERPRINTS[:1]
    table, unparsable = read_compounds(
        source.structures, source.drug_features, study.synonyms, list(drugs.unique()), fingerprints
    )
    if table.empty:
        file = source.drug_features if source.structures is None else source.structures
        raise InputError(
            f"{name_of(file)} describes none of the drugs in {name_of(source.responses)}, such as "
            f"'{drugs.iloc[0]}'. Use the same names in both."
        )
    listed = f"structures that RDKit cannot parse ({', '.join(unparsable)})"
    absent = drugs.nunique() - len(table) - len(unparsable)
    cohort = replace(cohort, compounds=table).noting(listed, len(unparsable))
    cohort = cohort.noting("drugs without a structure or descriptors", absent)
    if study.hold_out != "drugs":
        return cohort
    return _keeping(cohort, drugs.isin(table.index), "responses to drugs without descriptors")


def _with_units(cohort: Cohort, study: Study) -> Cohort:
    """Keys are of donors and structures, not of samples and names, so that screens agree."""
    responses = responses_of(cohort)
    if study.hold_out == "drugs":
        assert cohort.compounds is not None
        rows = cohort.compounds.index.get_indexer(responses["drug"])
        units = structure_keys(cohort.compounds)[rows]
    else:
        units = keys_of(cohort.patients)[cohort.sheet.index.get_indexer(responses["sample_id"])]
    if study.hold_out == "pairs":
        which, drugs = pd.factorize(responses["drug"])
        units = mix(units, keys_of(map(drug_key, drugs))[which])
    return replace(cohort, responses=responses.assign(unit=units))


def _imputed(cohort: Cohort) -> Cohort:
    """Training samples only, as neighbours and as recipients."""
    responses, training = responses_of(cohort), np.flatnonzero(~cohort.test)
    names = cohort.sheet.index[training]
    table = responses.pivot(index="sample_id", columns="drug", values="value").reindex(names)
    filled = waterfall.impute(table.to_numpy(float), cohort.values[training])
    rows, columns = np.nonzero(table.isna().to_numpy() & ~np.isnan(filled))
    added = pd.DataFrame(
        {
            "sample_id": names[rows],
            "drug": table.columns[columns],
            "value": filled[rows, columns],
            "unit": keys_of(cohort.patients[training])[rows],
            "test": False,
            "imputed": True,
        }
    )
    if added.empty:
        return cohort
    cohort = replace(cohort, responses=pd.concat([responses, added], ignore_index=True))
    return cohort.noting("training responses imputed", len(added))


def _labelled(cohort: Cohort, study: Study) -> Cohort:
    responses = responses_of(cohort)
    resistance = np.where(responses["sensitive"] == "low", 1, -1) * responses["value"].to_numpy()
    labels, training = np.full(len(responses), -1), ~responses["test"].to_numpy()
    for rows in responses.groupby("drug").indices.values():
        known = resistance[rows[training[rows]]]
        if len(known) >= study.policy.min_count and np.ptp(known):
            labels[rows] = waterfall.classes(resistance[rows], *waterfall.thresholds(known))
    labelled = responses.assign(label=labels)
    reason = "responses to drugs with too few or only equal training values"
    return _keeping(replace(cohort, responses=labelled), labelled["label"] >= 0, reason)
