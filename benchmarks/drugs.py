"""The default drug models on real screens, the waterfall beside its authors' labels, and timings.

FULL=1 adds two seeds of NCI-60, new cell lines of CTRP and CCLE, and GDSC and CTRP with all genes.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from rdkit import Chem, rdBase
from rdkit.Chem import Descriptors, rdFingerprintGenerator, rdMolDescriptors

import oncofed
from benchmarks.harness import FULL, SHARED, Row, rehearse, run_study, seconds
from oncofed.data.drugs import chemistry, waterfall
from oncofed.data.drugs.compounds import read_compounds, structure_keys
from oncofed.data.drugs.names import tidy_drugs
from oncofed.data.keys import uniform

NEEDS_SHARED = True
DATA, STUDIES = SHARED / "data", SHARED / "studies"


def score(what: str, done, metric: str, target: str = "") -> Row:
    ((name, naive),) = done.results.baselines.items()
    ours, peer = (one.metrics[metric].value for one in (done.results.federated, naive))
    return Row(what, ours, "", peer, name.replace("_", " "), target)


def measure() -> Iterable[Row]:
    results, finished = run_study(STUDIES / "gdsc-all-drugs.toml", "--no-baselines")
    r = results["federated"]["pearson_per_drug"]["value"]
    yield Row("gdsc-all-drugs: mean Pearson r per drug", r, "", target="0.60")
    scores = results["details"]["federated"]
    counts, each = scores["details"]["responses"], scores["by_name"]["drug_pearson"]
    common = [each[drug]["value"] for drug, count in counts.items() if count >= 20]
    yield Row(f"The same, of the {len(common)} drugs with 20 test lines", np.mean(common), "")
    what = "gdsc-all-drugs: whole run, no baselines"
    yield Row(what, finished.seconds, target="30 s", megabytes=finished.megabytes)
    yield _descriptors()
    done = rehearse("gdsc-ctrp")
    yield score("gdsc-ctrp: mean macro AUROC", done, "macro_auroc", "0.725")
    yield score("gdsc-ctrp: accuracy", done, "accuracy", "above the majority")
    yield from by_screen("gdsc-ctrp", done)
    yield from ccle_pairs()
    for seed in range(3 if FULL else 1):
        yield from compounds(seed)
    yield from waterfalls()
    if FULL:
        yield from new_lines()
        yield from by_screen("all genes", rehearse("gdsc-ctrp", {"features.min_measured": 0.3}))


def by_screen(what: str, done) -> Iterable[Row]:
    for name, site in done.results.sites.items():
        yield Row(
            f"{what}: mean macro AUROC within {name}", site.federated["macro_auroc"].value, ""
        )


def ccle_pairs() -> Iterable[Row]:
    for sites in (3, 20):
        runs = (rehearse("ccle", {"seed": seed, "data.simulate_sites": sites}) for seed in range(3))
        rows = [score("", done, "nrmse") for done in runs]
        ours, peer = np.mean([(row.ours, row.peer) for row in rows], axis=0)
        what = f"ccle, {sites} sites: NRMSE, mean of three seeds"
        yield Row(what, ours, "", peer, "drug mean", "0.365 or less")


def compounds(seed: int) -> Iterable[Row]:
    done, folder = rehearse("nci60", {"seed": seed}), DATA / "nci60"
    yield score(f"nci60, seed {seed}: NRMSE", done, "nrmse", "0.70 or less")
    table = pd.read_csv(folder / "responses.csv.gz", dtype={"drug": str})
    structures = pd.read_csv(folder / "drugs.csv.gz", dtype=str)[["drug", "smiles"]]
    described = read_compounds(structures, None, {}, list(table["drug"]), ["morgan"]).table
    tested = described.index[uniform(structure_keys(described), seed, "test") < 0.2]
    answers = oncofed.predict(done.model, structures=structures[structures["drug"].isin(tested)])
    table = table[table["value"] >= 2].merge(answers, on="drug")
    error = np.sqrt(((table["prediction"] - table["value"]) ** 2).mean())
    what = f"nci60, seed {seed}: the same without values under 2, which are in other units"
    yield Row(what, error / table["value"].std(ddof=0), "")


def new_lines() -> Iterable[Row]:
    for name, folder, response in [
        ("CTRP", "ctrp2", {"metric": "AUC", "sensitive": "low"}),
        ("CCLE", "ccle2012", {"metric": "activity area", "sensitive": "high"}),
    ]:
        files = {"matrix": "expression.parquet", "samples": "samples.csv"}
        files |= {"responses": "responses.csv.gz"}
        keys = {f"data.{key}": DATA / folder / file for key, file in files.items()}
        done = rehearse("gdsc-all-drugs", keys | {"data.response": response})
        r = done.results.federated.metrics["pearson_per_drug"].value
        yield Row(f"{name}, new cell lines: mean Pearson r per drug", r, "")


def labels_beside_the_authors(screen: str, folder: str) -> pd.DataFrame:
    """`ours` and `theirs` for each measured line, with thresholds from all lines, imputed."""
    theirs = pd.read_csv(DATA / "hfdl_demo" / f"{screen}_labels.csv.gz")
    theirs = theirs.pivot(index="sample_id", columns="drug", values="value")
    long = pd.read_csv(DATA / folder / "responses.csv.gz")
    synonyms = {"5-Fluorouracil": "Fluorouracil"} | {name: name for name in theirs}
    long["drug"] = tidy_drugs(long["drug"], synonyms, folder)
    genes = pd.read_parquet(DATA / folder / "expression.parquet").set_index("sample_id")
    lines = theirs.index.intersection(genes.index)
    measured = long.pivot_table("value", "sample_id", "drug").reindex(lines)[theirs.columns]
    filled = waterfall.impute(measured.to_numpy(), genes.loc[lines].to_numpy())
    ours = [waterfall.classes(one, *waterfall.thresholds(one)) for one in filled.T]
    tables = {"value": measured, "theirs": theirs.loc[lines]}
    tables["ours"] = pd.DataFrame(np.transpose(ours), lines, theirs.columns)
    return pd.DataFrame({name: one.stack() for name, one in tables.items()}).dropna()


def waterfalls() -> Iterable[Row]:
    for screen, folder in (("gdsc", "gdsc"), ("ctrp", "ctrp2")):
        table = labels_beside_the_authors(screen, folder)
        what = f"{screen.upper()}: waterfall labels that agree with the authors'"
        yield Row(what, (table["ours"] == table["theirs"]).mean(), "", target="0.95")


def _descriptors() -> Row:
    smiles = pd.read_csv(DATA / "nci60" / "drugs.csv.gz")["smiles"].dropna()[:10_000].tolist()
    roles = rdFingerprintGenerator.GetMorganFeatureAtomInvGen()
    generators = [
        rdFingerprintGenerator.GetMorganGenerator(2),
        rdFingerprintGenerator.GetMorganGenerator(2, atomInvariantsGenerator=roles),
        rdFingerprintGenerator.GetAtomPairGenerator(maxDistance=10),
    ]
    names = ["HeavyAtomCount", "ExactMolWt", "MolLogP", "TPSA", "NHOHCount", "NOCount"]
    properties = [getattr(Descriptors, name) for name in names]
    properties += [rdMolDescriptors.CalcNumRings, rdMolDescriptors.CalcFractionCSP3]

    def plain() -> np.ndarray:
        rows = []
        with rdBase.BlockLogs():
            for molecule in filter(None, map(Chem.MolFromSmiles, smiles)):
                counts = [one.GetCountFingerprintAsNumPy(molecule) for one in generators]
                values = [one(molecule) for one in properties]
                rows.append(np.concatenate([*counts, values], dtype=np.float32))
        return np.array(rows)

    ours = seconds(lambda: chemistry.describe(smiles), 1)
    what = f"Descriptors of {len(smiles):,} SMILES, with the start of worker processes"
    return Row(what, ours, "s", seconds(plain, 1), "the same in a plain RDKit loop")
