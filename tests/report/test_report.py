import base64
import io
import json
import re
import shutil
from collections import Counter
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
import shapely
import tifffile
from lifelines import KaplanMeierFitter
from PIL import Image
from playwright.sync_api import sync_playwright
from support.build import cell_table, feature, results, small_study

from cellwright.flows.associate import associate
from cellwright.flows.measure import measure
from cellwright.outcomes.endpoints import Survival
from cellwright.report.figures import kaplan_meier, survival_curves
from cellwright.wsi import specs

HOSTILE = '<script src="x">$^$</script>'


def test_curves_equal_lifelines():
    rng = np.random.default_rng(0)
    time, event = rng.integers(1, 20, 60), rng.random(60) < 0.6
    times, share = kaplan_meier(time, event)
    np.testing.assert_allclose(share, KaplanMeierFitter().fit(time, event).survival_function_at_times(times))


def test_the_report_is_self_contained_and_text_stays_text(tmp_path, stack):
    study = small_study(tmp_path)
    cell_table().replace("Lymphocyte", HOSTILE).to_csv(study / "cells.csv", index=False)
    for file in ("study.toml", "clinical.csv"):
        (study / file).write_text((study / file).read_text().replace("os_days", "<script>$^$"))
    measure(str(study), panel=True)
    tags, links, text = Counter(), set(), []

    class Page(HTMLParser):
        handle_data = text.append

        def handle_starttag(self, tag, attributes):
            tags.update([tag])
            links.update(value for name, value in attributes if name.endswith(("href", "src")))

    Page().feed(associate(str(study)).report.read_text())
    assert tags["svg"] > 2 and tags["script"] == 1 and HOSTILE in "".join(text) and "<script>$^$" in text
    assert all(link.startswith(("#", "data:")) for link in links) and "data are simulated" not in "".join(text)
    assert all(ElementTree.parse(path) for path in study.glob("results/figures/*.svg"))
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(viewport={"width": 1280, "height": 720})
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: errors.append(message.text))
        page.goto((study / "results" / "report.html").as_uri())
        assert [url[:5] for url in requests if not url.startswith("data:")] == ["file:"] and errors == []
        assert "in 24 patients" in page.inner_text(".headline") and page.locator(".sureness").bounding_box()["y"] < 600
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 100) && document.images.length")
        page.click(".scroll th:has-text('95% CI')")
        shown = page.eval_on_selector_all(".scroll td:nth-child(3)", "cells => cells.map(cell => +cell.dataset.value)")
        np.testing.assert_allclose(shown, results(study, "associations").effect.sort_values())


def test_numbers_at_risk():
    svg = survival_curves(np.arange(6.0), Survival(np.array([1, 2, 6, 3, 5, 6]), np.ones(6, bool)))
    texts = re.findall(r">([^<]+)</text>", svg)
    lower, higher = texts.index("Lower"), texts.index("Higher")
    assert "".join(texts[lower + 1 : lower + 8]) == "3321111" and "".join(texts[higher + 1 : higher + 8]) == "3333221"


def test_the_highest_patches_are_drawn_over_their_image(tmp_path, stack):
    study = small_study(tmp_path, cohort='images = "images/*.tif"\npatch_um = "slide"', patients=12)
    for folder in ("images", "slides"):
        (study / folder).mkdir()
    for number, (patient, cells) in enumerate(cell_table(12, 40).groupby("patient")):
        with tifffile.TiffWriter(study / "images" / f"{patient}.tif") as file:
            file.write(np.full((400, 400, 3), (20 * number, 200, 0), np.uint8), tile=(64, 64))
        nuclei = [feature(shapely.Point(x, y).buffer(4, 2), name) for x, y, name in cells[["x", "y", "class"]].values]
        (study / "slides" / f"{patient}.geojson").write_text(json.dumps(nuclei))
    (study / "study.toml").write_text((study / "study.toml").read_text().replace("cells.csv", "slides/*.geojson"))
    (study / "share.py").write_text(specs.Fraction(cells=("Lymphocyte",)).code())
    measure(str(study), code=[str(study / "share.py")])
    picture, slide = re.search(
        r'base64,([^"]+)" alt="Highest patch, of (\w+)', associate(str(study)).report.read_text()
    ).groups()
    assert slide == results(study, "patients").fraction_lymphocyte__mean.idxmax()
    pixels = np.asarray(Image.open(io.BytesIO(base64.b64decode(picture))))[130:230, 130:230].reshape(-1, 3)
    np.testing.assert_allclose(np.median(pixels, axis=0), (20 * int(slide[-2:]), 200, 0), atol=3)
