"""The split of Nolte et al. (2023) in which each simulated site holds only some of the drugs."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from oncofed.data.keys import uniform
from oncofed.errors import InputError


def deal_by_drug(responses: pd.DataFrame, sites: int, each: int, seed: int) -> NDArray[Any]:
    """Each response's site. Every drug is dealt once, sites draw further drugs until they hold
    `each`, and a drug's responses are shared equally among its holders."""
    which, drugs = pd.factorize(responses["drug"], sort=True)
    fewest = -(-len(drugs) // sites)
    if not fewest <= each <= len(drugs):
        raise InputError(
            f"{sites} sites cannot hold {each} of the {len(drugs)} drugs each and leave none out. "
            f"Set `drugs_per_site` between {fewest} and {len(drugs)}."
        )
    random = np.random.default_rng(seed)
    preference = random.random((sites, len(drugs)))
    preference[np.arange(len(drugs)) % sites, random.permutation(len(drugs))] = -1
    holds = preference.argsort(1).argsort(1) < each
    draw = pd.Series(uniform(responses["unit"].to_numpy(), seed, "site"))
    turn = draw.groupby(which).rank(method="dense").to_numpy(int) % holds.sum(0)[which]
    holders_first = np.argsort(~holds, axis=0, kind="stable")
    return np.asarray(holders_first[turn, which])
