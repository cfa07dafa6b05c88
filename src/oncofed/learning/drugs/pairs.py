"""The base of both drug tasks, whose examples are pairs of a sample and a drug.

The outcome lists `drugs` and `descriptors` by name. Where compounds are held out it lists no drug,
and no compound's name leaves its site.
"""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from torch import Tensor

from oncofed.data.cohort import Cohort
from oncofed.data.drugs.names import distinct_drugs, drug_key, drug_positions, tidy_drugs
from oncofed.data.keys import keys_of, mix, uniform
from oncofed.errors import InputError
from oncofed.learning.drugs import descriptors, scales
from oncofed.learning.drugs.questions import ask
from oncofed.learning.examples import Examples, Scored
from oncofed.learning.task import Prepare, Task
from oncofed.models.inputs import Inputs
from oncofed.models.model import Model, Outcome
from oncofed.models.tensors import array, tensor
from oncofed.records import Arrays, Json, Numbers
from oncofed.study.schema import Study

MOST_DRUGS = 5000


class Pairs(NamedTuple):
    responses: pd.DataFrame
    samples: Numbers
    """Positions in the cohort."""
    scales: Numbers
    drugs: Numbers
    """Positions in the outcome's list; all zero where there is no list."""


class PairTask(Task):
    surveys = 2
    default_trainer = "drugs"

    @property
    def drugs(self) -> list[str]:
        return self.outcome.names["drugs"]

    @property
    def descriptors(self) -> list[str]:
        return self.outcome.names["descriptors"]

    @property
    def scales(self) -> list[Json]:
        listed: list[Json] = self.outcome.notes["scales"]
        return listed

    @classmethod
    def disclose(cls, cohort: Cohort, study: Study) -> Json:
        assert cohort.responses is not None
        training = cohort.responses[~cohort.responses["test"]]
        platforms = pd.Series(cohort.platforms, cohort.sheet.index)
        own = [
            {
                "metric": metric,
                "sensitive": end,
                "platforms": sorted(set(platforms[samples.unique()])),
            }
            for (metric, end), samples in training.groupby(["metric", "sensitive"])["sample_id"]
        ]
        return {
            "drugs": [] if study.hold_out == "drugs" else sorted(training["drug"].unique()),
            "scales": own,
            "descriptors": [] if cohort.compounds is None else list(cohort.compounds.columns),
        }

    @classmethod
    def propose(cls, disclosed: Mapping[str, Json], study: Study) -> Outcome:
        sites = disclosed.values()
        drugs = distinct_drugs(name for site in sites for name in site["drugs"])
        offered = [scale for site in sites for scale in site["scales"]]
        if not offered:
            raise InputError("There are no training responses. Check `split` and the filters.")
        _check_drugs(drugs, study)
        tables = [site["descriptors"] for site in sites if site["descriptors"]] or [[]]
        shared = set(tables[0]).intersection(*tables)
        if tables[0] and not shared:
            raise InputError(
                "The sites have no drug descriptor in common. Use `structures` at all of them, or "
                "the same columns in `drug_features`."
            )
        names = {"drugs": drugs, "descriptors": [name for name in tables[0] if name in shared]}
        notes = {"scales": scales.agree_scales(offered), "floor": study.policy.min_count}
        return Outcome(task=study.task, names=names, notes=notes)

    def pairs(self, cohort: Cohort, test: bool) -> Pairs:
        """The responses that the outcome has a place for. Imputed ones are never tested on."""
        responses = cohort.responses
        assert responses is not None
        responses = responses[
            responses["test"] & ~responses["imputed"] if test else ~responses["test"]
        ]
        scale = scales.scale_positions(responses["metric"], self.scales)
        drug = drug_positions(responses["drug"], self.drugs) if self.drugs else np.zeros_like(scale)
        kept = (scale >= 0) & (drug >= 0)
        if "usable" in self.outcome.values:
            kept &= self.outcome.values["usable"][scale, drug]
        responses = responses[kept]
        samples = cohort.sheet.index.get_indexer(responses["sample_id"])
        return Pairs(responses, samples, scale[kept], drug[kept])

    def survey(self, cohort: Cohort, study: Study, step: int) -> Arrays:
        """First counts; then, only where enough patients stand behind them, values."""
        pairs, shape = self.pairs(cohort, test=False), (len(self.scales), len(self.drugs) + 1)
        cell = np.ravel_multi_index((pairs.scales, pairs.drugs), shape)
        table = pd.DataFrame() if cohort.compounds is None else cohort.compounds
        described = pairs.responses["drug"].value_counts().reindex(table.index, fill_value=0)

        def by_cell(cells: Numbers, weights: Numbers | None = None) -> Numbers:
            sums = np.bincount(cells, weights, shape[0] * shape[1]).reshape(shape)
            return sums if weights is None else sums.astype(float)

        if step == 0:
            who = keys_of(cohort.patients)[pairs.samples] if self.drugs else pairs.responses["unit"]
            measured = pd.DataFrame({"cell": cell, "who": who})[
                ~pairs.responses["imputed"].to_numpy()
            ]
            patients = by_cell(measured.drop_duplicates()["cell"].to_numpy())
            return {"patients": patients} | descriptors.count(
                table, self.descriptors, array(described)
            )
        value = pairs.responses["value"].to_numpy(float)
        sums = {
            "count": by_cell(cell),
            "sum": by_cell(cell, value),
            "squares": by_cell(cell, value**2),
        }
        if not self.drugs:
            return sums | descriptors.moments(table, self.descriptors, array(described))
        places = drug_positions(table.index, self.drugs)
        return sums | descriptors.of_listed(table, self.descriptors, places, len(self.drugs))

    def settle(self, sums: Arrays, study: Study, step: int) -> Outcome:
        if step == 0:
            return self._without_rare(sums, study.policy.min_count)
        values = self.outcome.values
        units = scales.fit_units(sums["count"], sums["sum"], sums["squares"], self.scales)
        scaling = descriptors.range_scaling if self.drugs else descriptors.standard_scaling
        return self.outcome.replace(
            values={"usable": values["usable"]} | units | scaling(sums, values)
        )

    def _without_rare(self, sums: Arrays, floor: int) -> Outcome:
        usable = sums["patients"] >= floor
        if not usable.any():
            raise InputError(
                f"No drug has training responses of {floor} patients."
                if self.drugs
                else f"There are fewer than {floor} training compounds."
            )
        kept, on_scale = np.asarray(usable.any(0)), np.asarray(usable.any(1))
        drugs = np.array(self.drugs, object)
        kept[-1] = True
        names, values = descriptors.select(self.descriptors, sums, 1 if self.drugs else floor)
        used = [scale for scale, some in zip(self.scales, on_scale, strict=True) if some]
        return self.outcome.replace(
            names={
                "drugs": list(drugs[kept[:-1]]),
                "too_small": list(drugs[~kept[:-1]]),
                "descriptors": names,
            },
            values=values | {"usable": usable[on_scale][:, kept]},
            notes=self.outcome.notes | {"scales": used},
        )

    def training_weights(self, cohort: Cohort) -> NDArray[np.float64]:
        """A sample counts once a response, so that dealing pairs to sites changes nothing."""
        return np.bincount(self.pairs(cohort, False).samples, minlength=len(cohort)).astype(float)

    def examples(self, cohort: Cohort, study: Study, prepare: Prepare, test: bool) -> Examples:
        pairs, values = self.pairs(cohort, test), self.outcome.values
        responses, units = pairs.responses, pairs.responses["unit"].to_numpy(np.uint64)
        samples, rows = np.unique(pairs.samples, return_inverse=True)
        which, names = pd.factorize(responses["drug"])
        if self.drugs:
            drugs, table = pairs.drugs, values["descriptors"] if self.descriptors else None
        else:
            assert cohort.compounds is not None
            drugs, table = (
                which,
                descriptors.prepare(cohort.compounds.loc[names], self.descriptors, values),
            )
        inputs = Inputs(
            prepare(samples),
            tensor(rows),
            tensor(drugs),
            None if table is None else tensor(table),
            tensor(pairs.scales),
        )
        response = scales.to_common(
            values, responses["value"].to_numpy(), pairs.scales, pairs.drugs
        )
        # An imputed response lies in no validation fold.
        places = np.where(responses["imputed"], 1, uniform(units, study.seed, "validation"))
        return Examples(
            inputs=inputs,
            targets=tensor(self.targets(responses, response).astype(np.float32)),
            keys=mix(
                keys_of(cohort.sheet.index)[pairs.samples], keys_of(map(drug_key, names))[which]
            ),
            units=units,
            places=tensor(places),
            samples=pairs.samples,
        )

    @abstractmethod
    def targets(self, responses: pd.DataFrame, response: Numbers) -> Numbers:
        """Examples x columns. The last column is `response`, in the common unit."""

    def test_patients(self, scored: Scored) -> Arrays:
        """The first tally. Only drugs that enough test patients stand behind are then scored."""
        seen = pd.DataFrame({"drug": drugs_of(scored), "unit": scored.examples.units})
        return {"patients": np.bincount(seen.drop_duplicates()["drug"], minlength=len(self.drugs))}

    def answers(
        self, model: Model, cohort: Cohort, prepared: Tensor, compounds: Mapping[str, Any]
    ) -> pd.DataFrame:
        asked, outputs = ask(model, cohort, prepared, compounds)
        scale, drug = asked.pop("scale").to_numpy(), asked.pop("listed").to_numpy()
        columns, sensitivity = self.read_out(array(outputs.double()), scale, drug)
        answers = asked.assign(
            **columns,
            metric=np.array([one["metric"] for one in self.scales], object)[scale],
            sensitive=np.array([one["sensitive"] for one in self.scales], object)[scale],
        )
        sample = pd.factorize(asked["sample_id"])[0]
        rank = pd.Series(-sensitivity).groupby([sample, scale]).rank(method="first")
        answers.insert(3, "rank", rank.astype("Int64"))
        answers["reason"] = answers.pop("reason")
        answers.insert(2, "prediction", answers.pop("prediction"))
        return answers.iloc[np.lexsort((rank, scale, sample))].reset_index(drop=True)

    @abstractmethod
    def read_out(self, outputs: Numbers, scale: Numbers, drug: Numbers) -> tuple[Arrays, Numbers]:
        """The columns that `predict` writes, and what it ranks by: higher is more sensitive."""


def drugs_of(scored: Scored) -> Numbers:
    assert scored.examples.inputs.drugs is not None
    return array(scored.examples.inputs.drugs)


def _check_drugs(drugs: list[str], study: Study) -> None:
    if len(drugs) > MOST_DRUGS:
        raise InputError(
            f"The sites have {len(drugs):,} drugs, and a model lists at most {MOST_DRUGS:,}. "
            'Choose some with `drugs`, or model them from their structures with hold_out = "drugs".'
        )
    if study.drugs and drugs:
        wanted = tidy_drugs(study.drugs, study.synonyms, "`drugs`")
        if len(absent := wanted[drug_positions(wanted, drugs) < 0]):
            raise InputError(
                f"No site has usable training responses to '{absent[0]}'. Correct `drugs`, add "
                "`synonyms`, or raise `max_missing_responses` if that dropped it."
            )
