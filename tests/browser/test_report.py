#!/usr/bin/env python3
"""Opens the report in headless Chromium and uses it as a reader would.

    python3 tests/browser/test_report.py target/debug/clustering [unittest options]

Needs the `playwright` package, and `chromium` on the PATH or named by CHROMIUM.
"""

import csv
import os
import random
import shutil
import struct
import subprocess
import sys
import tempfile
import unittest
from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from xml.etree import ElementTree

from playwright.sync_api import Browser, expect, sync_playwright

FIGURES = ["landscape", "state-map", "merge-tree", "timeline", "min-population"]
SVG = "{http://www.w3.org/2000/svg}"

Rows = list[list[float]]


def hopping(centres: Sequence[Sequence[float]], visits: Sequence[int], stay: int) -> Rows:
    """A trajectory that spends `stay` rows around each visited centre."""
    noise = random.Random(1)
    return [[noise.gauss(x, 1) for x in centres[v]] for v in visits for _ in range(stay)]


def two_wells(columns: int = 3) -> Rows:
    return hopping([[0] * columns, [12] * columns], [0, 1, 0, 0, 1, 0], 500)


class Report(unittest.TestCase):
    binary: Path
    browser: Browser

    @classmethod
    def setUpClass(cls) -> None:
        playwright = cls.enterClassContext(sync_playwright())
        cls.browser = playwright.chromium.launch(
            executable_path=os.environ.get("CHROMIUM") or shutil.which("chromium")
        )
        cls.addClassCleanup(cls.browser.close)

    def setUp(self) -> None:
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.page = self.browser.new_page(viewport={"width": 1440, "height": 1700})
        self.addCleanup(self.page.close)
        self.faults: list[str] = []
        self.requests: list[str] = []
        self.page.on("console", lambda message: self.faults.append(message.text))
        self.page.on("pageerror", lambda error: self.faults.append(str(error)))
        self.page.on("request", lambda request: self.requests.append(request.url))

    def tearDown(self) -> None:
        self.assertEqual(self.faults, [])
        fetched = {url for url in self.requests if not url.startswith(("data:", "blob:"))}
        self.assertEqual(fetched, {self.page.url})

    def clustering(self, *arguments: str) -> str:
        done = subprocess.run(
            [self.binary, *arguments], cwd=self.directory, capture_output=True, check=False
        )
        self.assertEqual(done.returncode, 0, done.stderr.decode())
        return done.stdout.decode()

    def write(self, name: str, rows: Rows, columns: Sequence[str] = ()) -> None:
        with (self.directory / name).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([columns, *rows] if columns else rows)

    def open(self, name: str, last_drawn: str = "tbody tr") -> None:
        self.page.goto((self.directory / name).as_uri())
        self.page.locator(last_drawn).first.wait_for()

    def cluster_and_open(self, *arguments: str) -> list[int]:
        states = self.clustering("cluster", "--device=cpu", "--report=report.html", *arguments)
        self.open("report.html")
        return [int(state) for state in states.split()]

    def table(self) -> list[list[str]]:
        return [row.split("\t") for row in self.page.locator("tbody tr").all_inner_texts()]

    def axis_names(self, figure: str) -> list[str]:
        return self.page.locator(f"#{figure} .axis-name").all_text_contents()[:2]

    def point_at(self, figure: str, across: float, down: float) -> None:
        box = self.page.locator(f"#{figure} .surface").bounding_box()
        assert box is not None
        self.page.mouse.move(box["x"] + across * box["width"], box["y"] + down * box["height"])

    def assert_marked(self, state: int) -> None:
        expect(self.page.locator(f'.marks[data-state="{state}"]')).to_have_count(len(FIGURES))
        expect(self.page.locator("tr.marked td").first).to_have_text(str(state))

    def save(self, figure: str, kind: str) -> bytes:
        with self.page.expect_download() as download:
            self.page.locator(f"#{figure}").get_by_label(f"Save as {kind}").click()
        self.assertEqual(download.value.suggested_filename, f"{figure}.{kind.lower()}")
        return download.value.path().read_bytes()

    def test_the_table_describes_the_states(self) -> None:
        rows = two_wells()
        # The border cuts a visit in two.
        self.write("a.csv", rows[:1500])
        self.write("b.csv", rows[1500:])
        states = self.cluster_and_open("a.csv", "b.csv", "-r", "1")
        pieces = (states[:1500], states[1500:])
        visits = Counter(state for piece in pieces for state, _ in groupby(piece))
        self.assertEqual(len(self.table()), 2)
        for state, size, _, _, lifetime, row in self.table():
            frames = states.count(int(state))
            self.assertEqual(size, f"{frames:,}")
            self.assertEqual(lifetime, f"{frames / visits[int(state)]:,.1f}")
            self.assertEqual(states[int(row)], int(state))
        self.page.get_by_role("button", name="Rows").click()
        self.assertEqual([row[0] for row in self.table()], ["2", "1"])
        expect(self.page.locator("#provenance")).to_contain_text("a.csv b.csv -r 1")
        expect(self.page.locator("#provenance")).to_contain_text(self.clustering("--version"))

    def test_pointing_at_a_state_marks_it_everywhere(self) -> None:
        self.write("a.csv", two_wells())
        self.cluster_and_open("a.csv", "-r", "1")
        for figure, across, down, state in [
            ("landscape", 0.18, 0.82, 1),
            ("state-map", 0.82, 0.18, 2),
            ("merge-tree", 0.3, 0.1, 1),
            ("timeline", 0.5, 0.75, 2),
        ]:
            self.point_at(figure, across, down)
            self.assert_marked(state)
            expect(self.page.locator("#tooltip")).to_contain_text(f"State {state}")
        self.page.locator("tbody tr").first.click()
        self.page.mouse.move(0, 0)
        self.assert_marked(1)
        self.page.keyboard.press("Escape")
        expect(self.page.locator(".marks[data-state], tr.marked")).to_have_count(0)
        self.point_at("min-population", 0.6, 0.5)
        expect(self.page.locator("#tooltip")).to_contain_text("gives 2 states")

    def test_any_two_columns_can_be_picked(self) -> None:
        self.write("a.csv", two_wells(14), [f"pc{number}" for number in range(1, 15)])
        self.cluster_and_open("a.csv", "-r", "4")
        pictures = set()
        for x, y in [("pc1", "pc2"), ("pc2", "pc1"), ("pc14", "pc3"), ("pc12", "pc12")]:
            self.page.get_by_label("Horizontal axis").select_option(label=x)
            self.page.get_by_label("Vertical axis").select_option(label=y)
            for figure in FIGURES[:2]:
                self.assertEqual(self.axis_names(figure), [x, "free energy (kT)" if x == y else y])
            self.point_at("state-map", 0.82, 0.18)
            self.assert_marked(2)
            pictures.add(self.page.locator("#landscape image").get_attribute("href"))
        self.assertEqual(len(pictures), 4)

    def test_names_stay_text_in_the_page_and_in_saved_figures(self) -> None:
        columns = ["</script><img src=x onerror=alert(1)>", "<!--<script> \"φ\" & '{data}'"]
        name = "<img src=y>\x01&amp;.csv"
        self.write(name, two_wells(2), columns)
        self.cluster_and_open(name, "-r", "1")
        self.assertEqual(self.axis_names("landscape"), columns)
        self.assertIn(name, self.page.locator("#summary").text_content() or "")
        expect(self.page.locator("img")).to_have_count(0)
        for figure in FIGURES:
            drawing = ElementTree.fromstring(self.save(figure, "SVG"))
            texts = {text.text for text in drawing.iter(f"{SVG}text")}
            self.assertLessEqual(set(self.axis_names(figure)), texts)
            picture = self.save(figure, "PNG")
            width, _ = struct.unpack(">II", picture[16:24])
            self.assertEqual((picture[1:4], width), (b"PNG", 3 * int(drawing.attrib["width"])))

    def test_five_hundred_states_from_a_directory(self) -> None:
        centres = [[30 * (well % 25), 30 * (well // 25)] for well in range(500)]
        self.write("a.csv", hopping(centres, range(500), 30))
        flags = ["--device=cpu", "--radius=5", "--min-population=10", "--out-dir=run"]
        self.clustering("cluster", "a.csv", *flags)
        self.clustering("report", "run", "-o", "report.html")
        self.open("report.html")
        self.assertEqual(len(self.table()), 500)
        self.page.locator("tbody tr").last.hover()
        self.assert_marked(500)

    def test_a_single_row_and_a_single_column(self) -> None:
        for rows in ([[5.0, 5.0]], two_wells(1)):
            self.write("a.csv", rows)
            states = self.cluster_and_open("a.csv", "-r", "0.5")
            self.page.locator("tbody tr").last.hover()
            self.assert_marked(max(states))

    def test_dbscan_has_no_tree_and_may_have_no_state(self) -> None:
        self.write("a.csv", two_wells())
        for points, states in [("10", 2), ("9999", 0)]:
            flags = ["-r", "1", "--min-points", points, "--out-dir=run"]
            noise = self.clustering("dbscan", "a.csv", *flags).split().count("-1")
            self.clustering("report", "run", "-o", "report.html")
            self.open("report.html", "th")
            self.assertEqual(len(self.table()), states)
            expect(self.page.locator("#merge-tree")).to_have_count(0)
            expect(self.page.locator("#summary")).to_contain_text(f"Noise, in grey: {noise:,} rows")
            expect(self.page.locator("#state-map svg")).to_contain_text("noise")

    def test_the_methods_of_the_spanning_tree_have_a_page(self) -> None:
        self.write("a.csv", two_wells())
        for words, title in [("auto", "Density"), ("hdbscan --min-cluster-size 50", "HDBSCAN")]:
            self.clustering(*words.split(), "a.csv", "--device=cpu", "--report=report.html")
            self.open("report.html")
            self.assertEqual(len(self.table()), 2)
            expect(self.page.locator("#summary")).to_contain_text(title)

    def test_long_numbers_keep_clear_of_the_axis_name(self) -> None:
        self.write("a.csv", [[x, y / 10 - 402_480] for x, y in two_wells(2)])
        self.cluster_and_open("a.csv", "-r", "1")
        name = self.page.locator("#landscape .axis-name").nth(1).bounding_box()
        labels = self.page.locator("#landscape .tick text", has_text="402").all()
        assert name is not None and labels
        for label in labels:
            box = label.bounding_box()
            assert box is not None
            self.assertGreater(box["x"], name["x"] + name["width"])

    def test_the_network_page_zooms(self) -> None:
        self.write("a.csv", two_wells(2))
        self.clustering("density", "-f", "a.csv", "-T", "-1", "-o", "clust", "--device=cpu")
        self.clustering("network", "-p", "100", "--network-html")
        self.open("network_visualization.html", "#merge-tree .axis-name")
        leaves = (self.directory / "network_leaves.dat").read_text().splitlines()
        labels = self.page.locator("#merge-tree .plot text").all_text_contents()
        self.assertEqual(set(labels), {line for line in leaves if not line.startswith("#")})
        drawing = self.page.locator("#merge-tree .plot")
        whole = drawing.inner_html()
        self.page.get_by_label("Zoom in").click()
        self.assertNotEqual(drawing.inner_html(), whole)
        self.page.get_by_label("Show the whole tree").click()
        self.assertEqual(drawing.inner_html(), whole)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    Report.binary = Path(sys.argv.pop(1)).resolve()
    unittest.main()
