"""However a table is written, it reads as the clean one does."""

import csv
import io
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import xr_agedepth as xa

pytestmark = pytest.mark.filterwarnings("error")

PROXIES = {"Pb": "µg/g", "d18O": "‰", "Na": "%", "Mg/Ca": "mmol/mol", "dry mass": "g"}
MARKS = ["", "NA", "NaN", "nan", "n/a", "#N/A", "-", "n.d.", "NULL", "#DIV/0!"]
NOTES = ["sand", "mud, grey", "see 3; also 4", "", "top of unit 2"]
TITLES = [["Lake Simulated"], [], ["Exported", "2024-05-01"], ["Latitude", "45"], ["# a comment"]]


@st.composite
def tables(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    rows = draw(st.integers(3, 25))
    names = draw(st.lists(st.sampled_from(list(PROXIES)), min_size=1, max_size=5, unique=True))
    columns = {"Depth": np.cumsum(rng.integers(1, 5, rows)) + 0.5}
    for name in names:
        values = rng.normal(0, 10.0 ** rng.integers(0, 5), rows).round(rng.integers(0, 5))
        values[1:][rng.random(rows - 1) < 0.2] = np.nan
        columns[name] = values
    return {name: columns[name] for name in draw(st.permutations(list(columns)))}


def spell(value, decimal, thousands, mark):
    if np.isnan(value):
        return mark
    text = f"{value:,}".removesuffix(".0") if thousands else repr(float(value))
    return text.translate({ord(","): thousands, ord("."): decimal})


@st.composite
def cell_rows(draw, columns, cell):
    """The rows of a table, with titles, units, notes and blank rows and columns around it."""
    units = {"Depth": "cm", **PROXIES}
    form = draw(st.sampled_from(["{} ({})", "{} [{}]", " {}  ({}) ", None]))
    head = [[form.format(n, units[n]) for n in columns]] if form else [list(columns)]
    head += [] if form else [[units[name] for name in columns]]
    rows = [[cell(value) for value in row] for row in zip(*columns.values(), strict=True)]
    for title, cells in (("Notes", NOTES), ("", [""])):
        if draw(st.booleans()):
            at = draw(st.integers(0, len(columns)))
            for index, row in enumerate(head):
                row.insert(at, "" if index else title)
            for index, row in enumerate(rows):
                row.insert(at, cells[index % len(cells)])
    if draw(st.booleans()):
        rows.insert(draw(st.integers(0, len(rows))), draw(st.sampled_from([[], [""] * 3])))
    footer = draw(st.sampled_from([[], [[], ["Measured by ICP-MS"]]]))
    return [*draw(st.lists(st.sampled_from(TITLES), max_size=4)), *head, *rows, *footer]


def check(path, columns, **options):
    found = xa.read_proxies(path, **options)
    assert list(found) == [name for name in columns if name != "Depth"]
    np.testing.assert_array_equal(found["sample_depth"], columns["Depth"])
    assert found["sample_depth"].attrs["units"] == "cm"
    for name in found:
        np.testing.assert_array_equal(found[name], columns[name])
        assert found[name].attrs["units"] == PROXIES[name]


@settings(max_examples=150)
@given(st.data(), tables())
def test_delimited_text_in_any_dialect(tmp_path, data, columns):
    def pick(*choices):
        return data.draw(st.sampled_from(choices))

    decimal, delimiter, mark = pick(".", ","), pick(",", ";", "\t", "|"), pick(*MARKS)
    thousands = pick("", "", "." if decimal == "," else ",", "\u00a0", "'")
    rows = data.draw(cell_rows(columns, lambda value: spell(value, decimal, thousands, mark)))
    if pick(False, True):
        for row in rows[-len(columns["Depth"]) :]:
            while row and not row[-1]:
                row.pop()
    text = io.StringIO()
    quoting = pick(csv.QUOTE_MINIMAL, csv.QUOTE_MINIMAL, csv.QUOTE_ALL)
    end = pick("\n", "\r\n", "\r")
    csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator=end).writerows(rows)
    path = tmp_path / "table.txt"
    path.write_bytes(text.getvalue().encode(pick("utf-8", "utf-8-sig", "utf-16", "cp1252")))
    check(path, columns)


@settings(max_examples=100)
@given(st.data(), tables())
def test_aligned_text(tmp_path, data, columns):
    mark, decimal = data.draw(st.sampled_from(["NA", ""])), data.draw(st.sampled_from(".,"))
    pad = data.draw(st.sampled_from([str.ljust, str.rjust]))
    units = {"Depth": "cm", **PROXIES}
    rows = [[f"{name} ({units[name]})" for name in columns]]
    rows += [[spell(v, decimal, "", mark) for v in r] for r in zip(*columns.values(), strict=True)]
    title = data.draw(st.sampled_from(["", "Lake Simulated, core 2\n\n"]))
    path = tmp_path / "table.txt"
    lines = ("".join(pad(cell, 19) for cell in row).rstrip() + "\n" for row in rows)
    path.write_text(title + "".join(lines), "utf-8")
    check(path, columns)


@pytest.mark.parametrize("suffix", ["xlsx", "ods"])
@settings(max_examples=12)
@given(st.data(), tables())
def test_workbooks(tmp_path, suffix, data, columns):
    rows = data.draw(cell_rows(columns, lambda value: "n.d." if np.isnan(value) else value))
    path = tmp_path / f"book.{suffix}"
    with warnings.catch_warnings(action="ignore"), pd.ExcelWriter(path) as book:
        pd.DataFrame([["About this file"]]).to_excel(book, sheet_name="Read me", header=False)
        pd.DataFrame(rows).to_excel(book, sheet_name="Data", header=False, index=False, startcol=1)
    check(path, columns)
    check(path, columns, sheet="data")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("depth;x\n1;1,234\n2;2,345\n", [1.234, 2.345]),
        ("depth;x\n1;1.234\n2;2.345\n", [1.234, 2.345]),
        ("depth;x\n0,5;1.234\n2;2.345\n", [1234, 2345]),
        ("depth;x\n1;1.234\n2;2.345,5\n", [1234, 2345.5]),
        ('depth,x\n1,"1,234"\n2,987\n', [1234, 987]),
        ("depth\tx\n1.5\t1,234\n2\t987\n", [1234, 987]),
        ("depth;x\n1.5;0,25\n2.5;1,234\n", [0.25, 1.234]),
        ("depth,x\n1,−3.5\n2,１２\n", [-3.5, 12]),
        ("depth,x\n1,5%\n2,7.5 %\n", [5, 7.5]),
        ("sep=;\ndepth;x\n1;1e3\n2;+2,5E-1\n", [1000, 0.25]),
        ("# depth x\n1 5\n2 6\n", [5, 6]),
        ('"depth" "x"\n"1" 1 5\n"2" 2 6\n', [5, 6]),
        ("depth,x\nA,1,5\nB,2,6\n", [5, 6]),
        ("depth,x\n1,5,\n2,6,\n", [5, 6]),
        ("depth,x\n1,5\n2,6,looks odd\n", [5, 6]),
        ("depth,note,x\n1,mud,5\n2,sand, coarse,6\n3,mud,7\n", [5, 6, 7]),
        ("depth,x\n1,5\n#2,60\n3,7\n", [5, 7]),
        ("depth,x\n1,5\n\ndepth,x\n2,6\n", [5, 6]),
        ("depth,x\n1,5\nSecond drive\n2,6\n", [5, 6]),
        ('"Depth\n(cm)",x\n1,5\n2,6\n', [5, 6]),
        ("Depth,Metals,\n,x,y\n1,5,1\n2,6,1\n", [5, 6]),
        ("| depth | x |\n|---|---|\n| 1 | 5 |\n| 2 | 6 |\n", [5, 6]),
        ("Missing value: -99\ndepth,x\n1,5\n2,-99.0\n", [5, np.nan]),
        ("depth,x\n1,5", [5]),
        ("note\n" * 300 + "depth,x\n1,5\n2,6\n", [5, 6]),
    ],
)
def test_awkward_text(tmp_path, text, expected):
    (tmp_path / "t.csv").write_text(text, "utf-8")
    np.testing.assert_array_equal(xa.read_proxies(tmp_path / "t.csv")["x"], expected)


def test_a_late_cell_settles_the_decimal_mark(tmp_path):
    rows = "".join(f"{depth}\t1.{depth:03}\n" for depth in range(500))
    (tmp_path / "t.tsv").write_text(f"depth\tx\n{rows}500\t1.500,5\n")
    assert xa.read_proxies(tmp_path / "t.tsv")["x"].values[[1, -1]].tolist() == [1001, 1500.5]


@pytest.mark.parametrize("text", ["depth\tx\n1\t1,234\n2\t987\n", "depth;x\n1;1.234\n2;987\n"])
def test_an_ambiguous_number_is_not_guessed(tmp_path, text):
    (path := tmp_path / "t.csv").write_text(text)
    with pytest.raises(ValueError, match=r"t.csv, line 2, column 'x'.*decimal="):
        xa.read_proxies(path)
    read = {float(xa.read_proxies(path, decimal=mark)["x"][0]) for mark in ".,"}
    assert read == {1.234, 1234}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b" \n\n", "no rows of numbers"),
        (b"depth,x\n", "no rows of numbers"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\x81\x90\xff", "not text"),
        (b"PK\x03\x04 cut off", "damaged"),
        (b"\xd0\xcf\x11\xe0 cut off", "damaged"),
        (b"\x1f\x8b cut off", "damaged"),
        (b"depth,x\n1,5\n2,6,5\n3,7\n", "line 3 has 3 cells"),
        (b"depth,x\n1,5,1\n2.5,6,5\n", "line 2 has 3 cells"),
        (b'depth,x,note\n1,5,"\n2,6,"\n3,7,a\n', "quotation mark"),
        (b"depth x y\n1 5 1\n22.5 6\n3 7 1\n", "line 3 has 2 cells"),
        (b"depth,x\n1,5\n2,6\n\ndepth,y\n1,50\n2,60\n", "second table"),
        (b"depth,x\n1,5\nca. 2,6\n3,7\n", "line 3, column 'depth'"),
        (b"/* DATA DESCRIPTION:\nCitation:\t", "stops inside"),
    ],
)
def test_damage_is_named(tmp_path, content, message):
    (tmp_path / "bad.csv").write_bytes(content)
    with pytest.raises(ValueError, match=rf"bad\.csv.*{message}"):
        xa.read_proxies(tmp_path / "bad.csv")


@settings(max_examples=100)
@given(
    st.lists(st.sampled_from([*'12 ,;\t\n\n"#(<-.x', "depth", "iter", "age", "NA"]), max_size=40)
)
def test_any_text_is_read_or_refused_by_name(tmp_path, pieces):
    (path := tmp_path / "junk.csv").write_text("".join(pieces))
    for read in (xa.read_proxies, xa.open_ensemble, xa.read_table):
        with warnings.catch_warnings(action="ignore"):
            try:
                assert len(read(path)) > 0
            except ValueError as error:
                assert "junk.csv" in str(error)


def test_a_row_of_totals_is_no_sample(tmp_path):
    (tmp_path / "t.csv").write_text("sample,depth,x\nA,1,5\nB,2,6\nTotal,3,11\n")
    with pytest.warns(UserWarning, match="line 4"):
        assert xa.read_proxies(tmp_path / "t.csv")["x"].values.tolist() == [5, 6]


def test_two_sheets_of_numbers_need_a_choice(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        for name in ("Pb", "Zn"):
            pd.DataFrame({"depth": [1, 2], name: [3, 4]}).to_excel(book, sheet_name=name)
    with pytest.raises(ValueError, match=r"'Pb', 'Zn'.*sheet="):
        xa.read_proxies(path)
    with pytest.raises(ValueError, match="no sheet 'Cu'"):
        xa.read_proxies(path, sheet="Cu")
    assert list(xa.read_proxies(path, sheet=1)) == ["Zn"]


def test_read_table_needs_no_depth(tmp_path):
    (path := tmp_path / "t.csv").write_text("Year;Rain;Station\rAD;mm;\r2001;8,5;A\r2002;tr;B\r")
    with pytest.warns(UserWarning, match="'tr' is not a number"):
        assert xa.read_table(path)["Rain (mm)"].tolist() == [8.5, "tr"]
    frame = xa.read_table(path, missing="tr")
    assert list(frame) == ["Year (AD)", "Rain (mm)", "Station"]
    assert frame.attrs["units"] == {"Year (AD)": "AD", "Rain (mm)": "mm"}
    np.testing.assert_array_equal(frame["Rain (mm)"], [8.5, np.nan])


def test_a_sparse_table_is_found_behind_a_sheet_of_notes(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame({"Notes": ["Simulated"]}).to_excel(book, sheet_name="Read me", index=False)
        pd.DataFrame({"depth": [1, 2, 3], "Pb": [4, "NA", "NA"]}).to_excel(book, index=False)
    assert xa.read_proxies(tmp_path / "book.xlsx")["Pb"].sum() == 4
