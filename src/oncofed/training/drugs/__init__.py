"""The default recipe for drug studies. Both of its models follow from sums, whatever the partition.

Listed drugs share one kernel model; compounds that are held out are modelled from descriptors.
"""

from oncofed.study.recipes import Recipe
from oncofed.training.consortium import Consortium, Fit
from oncofed.training.drugs import compounds, listed


def train(consortium: Consortium, recipe: Recipe) -> Fit:
    if consortium.study.hold_out == "drugs":
        return compounds.train(consortium, recipe)
    return listed.train(consortium, recipe)
