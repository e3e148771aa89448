from html.parser import HTMLParser

import numpy as np
from lifelines import KaplanMeierFitter
from support.build import cell_table, small_study

from cellwright.flows.associate import associate
from cellwright.flows.measure import measure
from cellwright.report.figures import kaplan_meier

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
    tags, links, text = set(), set(), []

    class Page(HTMLParser):
        handle_data = text.append

        def handle_starttag(self, tag, attributes):
            tags.add(tag)
            links.update(value for name, value in attributes if name.endswith(("href", "src")))

    Page().feed(associate(str(study)).report.read_text())
    assert "svg" in tags and "script" not in tags and HOSTILE in "".join(text) and "<script>$^$" in text
    assert all(link.startswith(("#", "data:")) for link in links) and "data are simulated" not in "".join(text)
