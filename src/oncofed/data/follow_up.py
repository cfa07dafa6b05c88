"""Follow-up times and events, from a sample sheet."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from oncofed.data.names import column_key, label_key
from oncofed.data.tables import numbers
from oncofed.errors import InputError

_SEEN = "1 1.0 1,0 true t yes y dead deceased died death event relapse recurred progressed"
_CENSORED = "0 0.0 0,0 false f no n alive living censored noevent diseasefree"
_EVENTS = dict.fromkeys(_SEEN.split(), 1.0) | dict.fromkeys(_CENSORED.split(), 0.0)


def follow_up(sheet: pd.DataFrame, time: str, event: str) -> NDArray[np.float64]:
    """Samples x (time, 1 for an event and 0 for censoring)."""
    times = numbers(sheet[time], "The sample sheet")
    _refuse(sheet[time], ~(times >= 0), "Give a follow-up time of zero or more, or leave it empty.")
    if column_key(event).startswith(("censor", "cnsr")):
        raise InputError(
            f"The sample sheet: in a column named '{event}', 1 could mean censored or the event. "
            "Give a column, under another name, that holds 1 where the event was seen."
        )
    which, spellings = pd.factorize(sheet[event])
    # cBioPortal writes a code and then its meaning, as in 1:DECEASED.
    codes = [_EVENTS.get(label_key(spelling).split(":")[0], np.nan) for spelling in spellings]
    events = np.array(codes, float)[which]
    _refuse(sheet[event], np.isnan(events), "Write 1 for an event and 0 for a censored time.")
    return np.column_stack([times, events])


def _refuse(cells: pd.Series, wrong: NDArray[np.bool_], remedy: str) -> None:
    if wrong.any():
        raise InputError(
            f"The sample sheet: column '{cells.name}' holds '{cells[wrong].iloc[0]}' for sample "
            f"'{cells.index[wrong][0]}'. {remedy}"
        )
