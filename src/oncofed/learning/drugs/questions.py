"""What `predict` asks a drug model: every sample with every drug, listed or new."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from oncofed.data.cohort import Cohort
from oncofed.data.drugs.chemistry import PROPERTIES
from oncofed.data.drugs.compounds import read_compounds
from oncofed.data.names import positions
from oncofed.data.tables import name_of
from oncofed.errors import InputError
from oncofed.learning.drugs import descriptors
from oncofed.models.inputs import Inputs
from oncofed.models.model import Model, Outcome
from oncofed.models.tensors import DEVICE, tensor
from oncofed.records import Numbers

_NEAREST = 5
_UNTESTED = "the model was not tested on new compounds"


def ask(
    model: Model, cohort: Cohort, prepared: Tensor, compounds: Mapping[str, Any]
) -> tuple[pd.DataFrame, Tensor]:
    """A row a pair, and the outputs. `listed` is a drug's place in the model's list, or -1."""
    outcome, samples = model.outcome, list(cohort.sheet.index)
    if not model.preparation.features:
        # The model holds no identifier, so the line that was screened has no name here.
        samples, prepared = [""], torch.zeros(1, len(model.preparation.inputs), device=DEVICE)
    scales = _scales(outcome, cohort.platforms[0] if len(cohort) else "")
    if compounds:
        drugs, outputs = _new(model, prepared, compounds, scales)
    elif names := outcome.names["drugs"]:
        outputs = _listed(model, prepared, scales)
        listed = np.arange(len(names))
        drugs = pd.DataFrame({"drug": names, "scale": scales[:-1], "listed": listed, "reason": ""})
    else:
        raise InputError(f"This model scores compounds. Give them with {_option(outcome)}.")
    asked = drugs.iloc[np.tile(np.arange(len(drugs)), len(samples))].reset_index(drop=True)
    asked.insert(0, "sample_id", np.array(samples, object).repeat(len(drugs)))
    if model.trust:
        unfamiliar = model.trust.reasons(prepared).repeat(len(drugs))
        asked["reason"] = asked["reason"].where(asked["reason"] != "", unfamiliar)
    return asked, outputs.flatten(0, 1)


def _scales(outcome: Outcome, platform: str) -> Numbers:
    """For each drug, and last for new ones, the scale to answer in: one that it was measured in,
    if possible on this platform, and of those the commonest."""
    count = outcome.values["count"]
    own = [positions([platform], scale["platforms"])[0] >= 0 for scale in outcome.notes["scales"]]
    preference = count[:, -1] + count.max() * np.array(own)
    return np.asarray(((count > 0) * preference[:, None]).argmax(0))


def _outputs(model: Model, prepared: Tensor, table: Numbers | None, scales: Numbers) -> Tensor:
    """Samples x drugs x outputs."""
    rows, drugs = np.indices((len(prepared), len(scales))).reshape(2, -1)
    described = None if table is None else tensor(table)
    inputs = Inputs(prepared, tensor(rows), tensor(drugs), described, tensor(scales[drugs]))
    return model.network.outputs(inputs).view(len(prepared), len(scales), -1)


def _listed(model: Model, prepared: Tensor, scales: Numbers) -> Tensor:
    table = model.outcome.values["descriptors"] if model.outcome.names["descriptors"] else None
    return _outputs(model, prepared, table, scales[:-1])


def _new(
    model: Model, prepared: Tensor, compounds: Mapping[str, Any], scales: Numbers
) -> tuple[pd.DataFrame, Tensor]:
    outcome = model.outcome
    names, table, unparsable = _read(outcome, compounds)
    if outcome.names["drugs"]:
        similar = tensor(_resemblance(table, outcome.values["descriptors"]))
        outputs = similar @ _listed(model, prepared, scales)
    else:
        outputs = _outputs(model, prepared, table, scales[-1:].repeat(len(table)))
    reasons = [_UNTESTED if outcome.names["drugs"] else ""] * len(names)
    reasons += ["the structure is missing, or RDKit cannot parse it"] * len(unparsable)
    drugs = {"drug": names + unparsable, "scale": scales[-1], "listed": -1, "reason": reasons}
    padding = 0, 0, 0, len(unparsable)
    return pd.DataFrame(drugs), torch.nn.functional.pad(outputs, padding, value=torch.nan)


def _read(outcome: Outcome, compounds: Mapping[str, Any]) -> tuple[list[str], Numbers, list[str]]:
    wanted, where = outcome.names["descriptors"], name_of(next(iter(compounds.values())))
    if not wanted:
        raise InputError(
            "This model knows its drugs by name only. To score new compounds, train one with "
            '`structures` and hold_out = "drugs".'
        )
    table, unparsable = read_compounds(
        compounds.get("structures"), compounds.get("drug_features"), {}
    )
    if absent := [name for name in wanted if name not in table]:
        raise InputError(
            f"{where} does not give {len(absent)} of the model's {len(wanted)} descriptors, such "
            f"as '{absent[0]}'. Give the compounds with {_option(outcome)}, as in training."
        )
    if table.empty:
        raise InputError(f"{where} lists no compound. Add one a row.")
    return list(table.index), descriptors.prepare(table, wanted, outcome.values), unparsable


def _option(outcome: Outcome) -> str:
    return "--structures" if PROPERTIES[0] in outcome.names["descriptors"] else "--drug-features"


def _resemblance(new: Numbers, listed: Numbers) -> Numbers:
    """New x listed weights: a model of listed drugs answers for a new one with its nearest few."""
    distances = torch.cdist(tensor(new).double(), tensor(listed).double()).cpu().numpy()
    weights = distances.clip(1e-6) ** -2
    np.put_along_axis(weights, np.argsort(distances, axis=1, kind="stable")[:, _NEAREST:], 0, 1)
    return np.asarray(weights / weights.sum(1, keepdims=True), np.float32)
