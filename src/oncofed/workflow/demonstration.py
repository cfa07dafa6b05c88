"""A whole study on a synthetic consortium, left behind as an example to edit."""

from pathlib import Path

from oncofed.data import synthetic
from oncofed.data.writing import write_table
from oncofed.errors import InputError
from oncofed.files import Place, write_bytes
from oncofed.workflow.output import check_destination
from oncofed.workflow.running import Run, run

_STUDY = """\
# Synthetic data: no value here comes from a patient.
title = "Synthetic consortium: cancer type from proteomes"
task = "classification"
label = "cancer_type"

[data]
matrix = "proteomes.parquet"
samples = "samples.csv"
patient = "patient_id"
scale = "log2"
# The ProCanFDL experiment: the pan-cancer cohort is one site, and the single-cancer cohorts are
# dealt whole to three more.
simulate_sites = 4
cohort = "cohort"
fixed_cohort = "cohort-01"

[evaluation]
one_sample_per_patient = true
subgroups = ["sex"]
# repeats = 10
"""


def demo(out: Place = "oncofed-demo", *, overwrite: bool = False) -> Run:
    """Write `study.toml` and its inputs into `out`, beside the results of running it."""
    out = Path(out)
    check_destination(out, overwrite)
    if (example := out / "study.toml").exists() and example.read_bytes() != _STUDY.encode():
        raise InputError(f"{example} has been edited. Move it, or choose another folder.")
    matrix, sheet = synthetic.consortium()
    inputs = out.resolve().with_name(f".{out.resolve().name}.inputs")
    write_table(matrix.reset_index(), inputs / "proteomes.parquet")
    write_table(sheet, inputs / "samples.csv")
    write_bytes(inputs / "study.toml", _STUDY.encode())
    done = run(inputs / "study.toml", out, overwrite=overwrite)
    for path in list(inputs.iterdir()):
        path.replace(out / path.name)
    inputs.rmdir()
    return done
