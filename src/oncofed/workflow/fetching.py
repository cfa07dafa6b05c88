"""Download public data and write a study for them."""

import json
import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pooch
import tomli_w

from oncofed.data.reading import read_matrix
from oncofed.data.writing import write_table
from oncofed.errors import InputError, OncofedError
from oncofed.files import Place, refuse_existing, whole_file, write_bytes
from oncofed.progress import track
from oncofed.study.loading import FORMAT

CPTAC_RECORD = "https://zenodo.org/api/records/8394329"
COHORTS = ("brca", "ccrcc", "coad", "gbm", "hnscc", "lscc", "luad", "ov", "pdac", "ucec")
KEY = (
    "bcm-{}-proteomics-{}_proteomics_gene_abundance_"
    "log2_reference_intensity_normalized_Tumor.txt.gz"
)
PREFACE = """\
# Ten CPTAC tumour proteomes (NCI Clinical Proteomic Tumor Analysis Consortium; Li et al. 2023).
# Each cohort is a site and holds one cancer, so cancer and processing cannot be told apart.
"""


def fetch(
    dataset: str,
    out: Place,
    *,
    record: str | None = None,
    cache: Place | None = None,
    overwrite: bool = False,
) -> Path:
    """Put the data and a study file into the folder `out`, and return the study file.

    `record` is the address of Zenodo's list of files, or of a mirror's.
    """
    if dataset != "cptac":
        raise InputError(f"There is no data set '{dataset}'. The one that can be fetched is cptac.")
    out = Path(out)
    refuse_existing(out, overwrite)
    folder = Path(cache) if cache else pooch.os_cache("oncofed")
    with _quietly():
        listed = _listing(record or CPTAC_RECORD, folder)
        files = {
            cohort: _download(*listed[cohort], folder)
            for cohort in track(COHORTS, "Downloading", len(COHORTS))
        }
    # Everything is read before anything is written.
    samples = {cohort: read_matrix(file, rows="features").samples for cohort, file in files.items()}
    sites = {}
    for cohort, file in files.items():
        sites[cohort] = {"matrix": f"{cohort}.tsv.gz", "samples": f"{cohort}_samples.csv"}
        with whole_file(out / sites[cohort]["matrix"]) as draft:
            shutil.copyfile(file, draft)
        sheet = pd.DataFrame({"sample_id": samples[cohort], "cancer_type": cohort.upper()})
        write_table(sheet, out / sites[cohort]["samples"])
    study = {
        "format": FORMAT,
        "title": "Cancer type from CPTAC proteomes",
        "task": "classification",
        "label": "cancer_type",
        "data": {"scale": "log2"},
        "sites": sites,
    }
    write_bytes(out / "study.toml", (PREFACE + tomli_w.dumps(study)).encode())
    return out / "study.toml"


def _listing(record: str, cache: Path) -> dict[str, tuple[str, str]]:
    """Each cohort's address and checksum. A published record never changes, so it is cached too."""
    file = _download(record, None, cache)
    try:
        entries = {entry["key"]: entry for entry in json.loads(file.read_bytes())["files"]}
        wanted = {cohort: entries[KEY.format(cohort, cohort.upper())] for cohort in COHORTS}
        return {name: (one["links"]["self"], one["checksum"]) for name, one in wanted.items()}
    except (ValueError, KeyError, TypeError) as error:
        file.unlink()
        raise OncofedError(
            f"{record} does not list the ten CPTAC proteomes ({error!r}). Check the address."
        ) from None


def _download(address: str, checksum: str | None, cache: Path) -> Path:
    try:
        downloader = pooch.HTTPDownloader(timeout=60)
        return Path(pooch.retrieve(address, checksum, path=cache, downloader=downloader))
    except OSError as error:
        raise OncofedError(
            f"Could not download {address} ({error}). Check the connection and run the command "
            "again: finished files are kept."
        ) from None
    except ValueError:
        raise OncofedError(
            f"{address} does not match its checksum, so it was discarded. Run the command again."
        ) from None


@contextmanager
def _quietly() -> Iterator[None]:
    logger = pooch.get_logger()
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
