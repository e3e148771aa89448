import shutil

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from support.screens import cells_of, logged, saved

from cellwright.cli.init import init
from cellwright.perturb import matrix
from cellwright.perturb.observed import observe
from cellwright.perturb.screen import Screen
from cellwright.perturb.simulate import write_screen
from cellwright.perturb.survey import profile_of
from cellwright.study.design import DesignSettings
from cellwright.study.errors import InputError
from cellwright.study.screen import Data

LABELS = ["control", "A", "B", "A+B"]


@pytest.fixture
def opened(tmp_path):
    return lambda cells, **data: Screen.open(saved(tmp_path / "s.h5ad", cells), Data(**data))


def means(screen):
    names = [str(each) for each in screen.layout.conditions]
    return pd.DataFrame(observe(screen, np.arange(len(screen.var))).means, names, screen.var.index)


def in_halves(counts):
    """Each entry stored twice, as SciPy allows."""
    return sparse.csr_matrix(
        (np.repeat(counts.data / 2, 2), np.repeat(counts.indices, 2), counts.indptr * 2), counts.shape
    )


STORED = {
    "csr": lambda cells: cells.X,
    "csc": lambda cells: cells.X.tocsc(),
    "dense integers": lambda cells: cells.X.toarray().astype(np.uint16),
    "log": lambda cells: logged(cells).to_numpy(),
    "per million": lambda cells: np.expm1(logged(cells).to_numpy()) * 100,
    "in parts": lambda cells: in_halves(cells.X * 2),
}


@pytest.mark.parametrize("how", STORED)
def test_any_storage_gives_the_same_means(opened, monkeypatch, how):
    monkeypatch.setattr(matrix, "TILE", 20)
    cells = cells_of(LABELS)
    expected, zeros = logged(cells).groupby(cells.obs["perturbation"]).mean(), (cells.X.toarray() == 0).mean()
    cells.X = STORED[how](cells)
    screen = opened(cells)
    np.testing.assert_allclose(means(screen).loc[expected.index], expected)
    assert screen.profile.values == ("log" if how == "log" else "counts")
    assert how == "in parts" or screen.profile.sparsity == pytest.approx(zeros)


@pytest.mark.parametrize("layer", ["counts", "raw"])
def test_scaled_values_are_refused_for_a_layer(opened, layer):
    cells = cells_of(LABELS)
    expected = means(opened(cells))
    cells.layers["counts"], cells.raw = cells.X.copy(), cells.copy()
    cells.X = cells.X.toarray() - 1.5
    with pytest.raises(InputError, match=r"negative values.*data\.layer"):
        opened(cells)
    pd.testing.assert_frame_equal(means(opened(cells, layer=layer)), expected)


def test_proteins_beside_genes_get_a_centred_log_ratio(opened):
    cells = cells_of(LABELS)
    cells.var["feature_types"] = ["Gene Expression"] * 5 + ["Antibody Capture"] * 3
    counts = cells.obsm["protein"] = cells.to_df().iloc[:, 5:].astype(float)
    expected = (
        np.log1p(counts.div(np.exp(np.log1p(counts).mean(axis=1)), axis=0)).groupby(cells.obs["perturbation"]).mean()
    )
    assert (opened(cells).profile.features, opened(cells).profile.other_features) == (5, 3)
    for data in ({"modality": "protein"}, {"layer": "protein"}):
        np.testing.assert_allclose(means(opened(cells, **data)).loc[expected.index], expected)


@pytest.mark.parametrize(
    ("column", "labels", "names"),
    [
        ("perturbation", ["control", "A", "B", "B_A", "A_C"], "A A+B A+C B"),
        ("condition", ["ctrl", "A+ctrl", "ctrl+A", "B+A", "A+B"], "A A+B"),
        ("target_gene", ["non-targeting", "NKX2-1", "NKX2-5", "NT5E", "B"], "B NKX2-1 NKX2-5 NT5E"),
        ("perturbation", ["NTg1", "NTg2", "STAT1g1", "STAT1g2", "JAK2g1"], "JAK2 STAT1"),
        ("cytokine", ["PBS", "IL-2", "IL-4", "IL-6", "CXCL-1", "CXCL-2"], "CXCL-1 CXCL-2 IL-2 IL-4 IL-6"),
        ("guide_id", ["non-targeting_1", "G1_1", "G1_2", "G2_1", "G2_2"], "G1 G2"),
        ("guide_identity", ["NegCtrl0_NegCtrl1__NegCtrl0_NegCtrl1", "A_NegCtrl0__A_NegCtrl0", "B_A__B_A"], "A A+B"),
        ("gene", ["NT", "A", "B", "B/A"], "A A+B B"),
        ("drug", ["DMSO", "(+)-JQ1", "Ca2+", "valproic_acid"], "(plus)-JQ1 Ca2plus valproic_acid"),
        ("perturbation", ["control", "G1_KO", "G2_KO", "G3_KO"], "G1_KO G2_KO G3_KO"),
        ("treatment", ["Vehicle", "drug_1", "drug_2", "drug_3"], "drug_1 drug_2 drug_3"),
    ],
)
def test_conventions(opened, column, labels, names):
    screen = opened(cells_of(labels, column=column))
    assert screen.profile.perturbations == names.split()
    assert all(screen.canonical(name) == name for name in names.split())


@pytest.mark.parametrize(
    ("cells", "key", "value"),
    [
        (cells_of(LABELS, condition=["ctrl", "x", "x", "y"]), "perturbation", "condition"),
        (cells_of(LABELS, column="what"), "perturbation", "what"),
        (cells_of(["wild", "A", "B"]), "control", "wild"),
        (cells_of(["non-targeting", "CTRL", "B"]), "control", "non-targeting"),
        (cells_of(LABELS, dose=["none", "low", "high", "low"]), "dose", ""),
        (cells_of(LABELS, time=[1, 1, 2, 2], day=[1, 2, 1, 2]), "time", "day"),
    ],
)
def test_doubt_names_the_key_that_settles_it(opened, cells, key, value):
    with pytest.raises(InputError, match=rf"Set data\.{key} in design\.toml"):
        opened(cells)
    assert len(opened(cells, **{key: value}).profile.perturbations) >= 2


def test_cells_that_are_left_out_are_counted(opened):
    cells = cells_of([*LABELS, None, "unassigned", "C", "D"], cell_type=["T"] * 6 + ["B", "T"])[:-3].copy()
    profile = opened(cells).profile
    assert (profile.unassigned, profile.without_control, profile.too_few_cells) == (12, 6, {"D, T": 3})
    assert profile.perturbations == ["A", "A+B", "B"]


@pytest.mark.parametrize(("times", "controls"), [(["6h", "1d"], [6, 24]), (["0h", "0h"], [None, None])])
def test_controls_are_matched_by_time_if_every_time_has_some(opened, times, controls):
    doses = ["vehicle", None, "100 nM", "1 uM"]
    screen = opened(cells_of(["DMSO", "DMSO", "A", "A"], dose=doses, time=[*times, "6h", "1d"]))
    assert (screen.profile.doses, screen.profile.times) == ([0.1, 1], [6, 24])
    assert [screen.layout.conditions[each].time for each in screen.layout.control_of[-2:]] == controls


def test_targets_are_found_by_symbol_where_genes_have_ids(opened):
    cells = cells_of(["control", "G0", "G1", "ENSG02", "X"])
    cells.var = pd.DataFrame({"gene_name": cells.var_names}, index=[f"ENSG0{number}.3" for number in range(8)])
    screen = opened(cells)
    assert (screen.profile.measured_targets, list(screen.var.iloc[1])) == (3, ["G1", "ENSG01.3"])


def test_measured_genes_are_never_taken_for_guides(tmp_path):
    genes = ["NKX2-1", "NKX2-5", "NKX6-1", "NKX6-2"]
    (cells := cells_of(["control", *genes], genes=4)).var_names = genes
    assert Screen.open(saved(tmp_path / "s.h5ad", cells)).profile.singles == genes


def test_damaged_files(opened, tmp_path):
    cells, path = cells_of(LABELS), tmp_path / "s.h5ad"
    screen = opened(cells)
    with h5py.File(path, "r+") as file:
        file["X/indices"][3] = 99
    with pytest.raises(InputError, match="changed while it was in use"):
        means(screen)
    with pytest.raises(InputError, match="sparse matrix is damaged"):
        Screen.open(path)
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(InputError, match=r"s\.h5ad cannot be read"):
        Screen.open(path)
    cells.X.data[0] = np.nan
    with pytest.raises(InputError, match="missing or infinite values in 1 rows"):
        opened(cells)


def test_the_fingerprint_follows_content_and_not_place(opened, tmp_path):
    cells = cells_of(LABELS)
    first = opened(cells).fingerprint
    assert Screen.open(shutil.copy(tmp_path / "s.h5ad", tmp_path / "t.h5ad")).fingerprint == first
    assert opened(cells, genes=4).fingerprint != first
    cells.X.data[0] += 1
    assert opened(cells).fingerprint != first


def test_public_screens(data):
    norman, papalexi = (profile_of(path).model_dump() for path in sorted(data.glob("perturbation/*.h5ad")))
    keys = ["cells", "features", "values", "control_cells", "targets", "measured_targets", "batches"]
    assert [norman[key] for key in keys] == [3375, 500, "log", 100, 31, 1, 1]
    assert [papalexi[key] for key in keys] == [20729, 299, "counts", 2386, 25, 9, 3]
    assert (len(norman["singles"]), len(norman["combinations"])) == (18, 15)


@pytest.mark.parametrize(
    ("kind", "modality", "covariates"),
    [
        ("drug", "rna", ["dose", "cell_type"]),
        ("time", "rna", ["time"]),
        ("protein", "protein", []),
        ("accessibility", "accessibility", []),
    ],
)
def test_init_writes_what_a_simulated_screen_holds(tmp_path, kind, modality, covariates):
    path = write_screen(tmp_path / "s.h5ad", kind, cells=800, genes=30)
    init(tmp_path)
    data = DesignSettings.load(tmp_path / "design.toml").data
    screen = Screen.open(path, data)
    assert (data.perturbation, data.modality, screen.covariates) == ("perturbation", modality, covariates)
    assert screen.profile == Screen.open(path).profile and anndata.read_h5ad(path).shape == (800, 30)
    with pytest.raises(InputError, match="never overwritten"):
        init(tmp_path)


def test_init_names_what_it_cannot_tell(tmp_path, capsys):
    saved(tmp_path / "s.h5ad", cells_of(["wild\ntype", "A"]))
    init(tmp_path)
    assert "Set data.control" in capsys.readouterr().out
    assert DesignSettings.load(tmp_path / "design.toml").data == Data()


def test_init_takes_cells_with_coordinates_for_a_slide(tmp_path):
    cells = cells_of(LABELS, cell_type=list("TTBB"))
    cells.obsm["spatial"] = np.random.default_rng(0).uniform(0, 100, (24, 2))
    saved(tmp_path / "s.h5ad", cells)
    init(tmp_path, 1)
    assert [path.name for path in tmp_path.glob("*.toml")] == ["study.toml"]


def test_a_measured_gene_among_guides_keeps_its_name(tmp_path):
    guides = [f"{gene}_{number}" for gene in ("A", "B", "C", "D", "IL-6") for number in (1, 2)]
    (cells := cells_of(["control", *guides, "NKX2-1", "NKX2-5"], genes=3)).var_names = ["NKX2-1", "NKX2-5", "NKX6-1"]
    screen = Screen.open(saved(tmp_path / "s.h5ad", cells))
    assert screen.profile.singles == ["A", "B", "C", "D", "IL-6", "NKX2-1", "NKX2-5"]
    assert screen.layout.naming.canonical("NKX6-1+IL-6+A_2") == "A+IL-6+NKX6-1"
