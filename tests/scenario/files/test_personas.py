import datetime
import io
import json
import subprocess
import sys
import zipfile
from contextlib import suppress

import openpyxl
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from simulator.errors import InputError
from simulator.scenario.files.personas import read_personas
from simulator.scenario.model import MAX_PERSONAS, PersonaSpec

HEADER = ["name", "description", "weight", "zip code", "script_1", "script_2"]
ROWS = [["会社員", "忙しい。返事は短い", "1.5", "0600001", "", ""], ["Bo", "", "", "", "hello", "no"]]
PEOPLE = [
    {
        "name": "会社員",
        "description": "忙しい。返事は短い",
        "weight": 1.5,
        "attributes": {"zip code": "0600001"},
    },
    {"name": "Bo", "script": ["hello", "no"]},
]
CLEAN = "".join(",".join(row) + "\n" for row in [HEADER, *ROWS])
BODY = CLEAN.partition("\n")[2]


@pytest.fixture
def read(tmp_path):
    def read(content, suffix=".csv"):
        path = tmp_path / f"people{suffix}"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return [persona.model_dump(exclude_defaults=True) for persona in read_personas(path)]

    return read


@pytest.fixture
def refusal(read):
    def refusal(content, suffix=".csv"):
        with pytest.raises(InputError) as caught:
            read(content, suffix)
        assert f"people{suffix}" in str(caught.value)
        return str(caught.value)

    return refusal


def workbook(hidden=(), **sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def parquet(columns):
    file = io.BytesIO()
    pl.DataFrame(columns).write_parquet(file)
    return file.getvalue()


SAME_PEOPLE = {
    "clean": (CLEAN, ".csv"),
    "BOM and CRLF": (CLEAN.replace("\n", "\r\n").encode("utf-8-sig"), ".CSV"),
    "CR": (CLEAN.replace("\n", "\r"), ".csv"),
    "Shift_JIS": (CLEAN.encode("cp932"), ".csv"),
    "UTF-16 with tabs": (CLEAN.replace(",", "\t").encode("utf-16"), ".csv"),
    "TSV": (CLEAN.replace(",", "\t"), ".tsv"),
    "semicolons and decimal comma": (CLEAN.replace(",", ";").replace("1.5", "1,5"), ".csv"),
    "sep line": ("sep=:\n" + CLEAN.replace(",", ":"), ".csv"),
    "header case and spaces": (" Name ,DESCRIPTION,ｗｅｉｇｈｔ,Zip  Code,Script 1,script2\n" + BODY, ".csv"),
    "Japanese headers": ("名前,説明,重み,zip code,script_1,script_2\n" + BODY, ".csv"),
    "spaces after commas": (CLEAN.replace(",", ", ").replace("hello", '"hello"'), ".csv"),
    "empty rows and columns": (",,,\n\n," + CLEAN.replace("\n", ",,\n, ,\n,"), ".csv"),
    "title": ("Name,Spring survey; 2026\n\n" + CLEAN, ".csv"),
    "short rows": (CLEAN.replace("0600001,,", "0600001"), ".csv"),
    "total row": (CLEAN + "合計,,1.5,,,\n", ".csv"),
    "fenced": (f"```csv\n{CLEAN}```\n", ".csv"),
    "repeated header": (CLEAN.replace("Bo,", "\ufeff" + ",".join(HEADER) + "\nBo,"), ".csv"),
    "JSON": (json.dumps(PEOPLE), ".json"),
    "YAML under a key": ("personas: " + json.dumps(PEOPLE), ".yml"),
    "JSONL with gaps": (
        "\r\n\n".join(json.dumps({"goal": "", "weight": None} | p) for p in PEOPLE),
        ".jsonl",
    ),
    "xlsx": (workbook(a=[HEADER, *ROWS]), ".xlsx"),
    "xlsx among other sheets": (
        workbook(notes=[["Read me"], ["#REF!"]], old=[HEADER, ROWS[0]], a=[HEADER, *ROWS], hidden=["old"]),
        ".XLSX",
    ),
    "xlsx with a title": (workbook(a=[[], ["Survey"], *([None, *row] for row in [HEADER, *ROWS])]), ".xlsx"),
    "flat Parquet": (parquet(dict(zip(HEADER, zip(*ROWS, strict=True), strict=True))), ".parquet"),
    "nested Parquet": (parquet(PEOPLE), ".parquet"),
}


@pytest.mark.parametrize("form", SAME_PEOPLE)
def test_every_form_gives_the_same_people(read, form):
    assert read(*SAME_PEOPLE[form]) == PEOPLE


def test_quoted_cells_and_script_order(read):
    text = 'script_10,目的,script_2,opening\r\n"a, ""b""\r\nc",5" tall,{{ x }},hi\r\n'
    assert read(text) == [{"goal": '5" tall', "opening": "hi", "script": ["{{ x }}", 'a, "b"\nc']}]


def test_a_title_that_looks_like_a_header(read):
    assert read("Goal\ndescription,age\nx,3\n") == [{"description": "x", "attributes": {"age": "3"}}]


def test_headers_that_only_resemble_known_ones_are_attributes(read):
    [person] = read("description,height,surname,game,subscription,attributes.weight\nx,1,2,3,4,70kg\n")
    assert list(person["attributes"]) == ["height", "surname", "game", "subscription", "weight"]


@pytest.mark.parametrize(("cell", "weight"), [("２", 2), ("30%", 0.3), ('"0,125"', 0.125), ("1.250", 1.25)])
def test_weights(read, cell, weight):
    assert read(f"description,weight\nx,{cell}\n")[0]["weight"] == weight


def test_a_32_bit_float_keeps_its_short_spelling(read):
    columns = {"tall": pl.Series([1.8], dtype=pl.Float32)}
    assert read(parquet(columns), ".parquet") == [{"attributes": {"tall": "1.8"}}]


def test_a_percentage_and_leading_zeros_are_read_as_typed(read):
    cells = {
        "30%": (0.3, 9),
        "7.5%": (0.075, "0.0%"),
        "0600001": (600001, "0000000"),
        "060-0001": (600001, r"[<=999]000;[<=9999]000\-00;000\-0000"),
        "1200": (1200, "#,##0"),
        "2.5": (2.5, "00"),
    }
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["goal", "shown"])
        for row, (value, code) in enumerate(cells.values(), 1):
            sheet.write(row, 0, "x")
            sheet.write(row, 1, value, book.add_format({"num_format": code}))
    assert [one["attributes"]["shown"] for one in read(file.getvalue(), ".xlsx")] == list(cells)


def test_typed_cells_become_the_text_that_a_person_sees(read):
    day = datetime.datetime(2024, 1, 2)
    cells = {"name": 7, "age": 34.0, "tall": 1.8, "day": day, "at": day.replace(hour=9), "member": True}
    cells |= {"wakes": datetime.time(6, 30)}
    attributes = {"age": "34", "tall": "1.8", "day": "2024-01-02", "at": "2024-01-02 09:00:00"}
    expected = [{"name": "7", "attributes": attributes | {"member": "true", "wakes": "06:30:00"}}]
    assert read(workbook(a=[list(cells), list(cells.values())]), ".xlsx") == expected
    assert read(parquet([cells | {"gap": float("nan"), "__index_level_0__": 5}]), ".parquet") == expected


MISTAKES = {
    "line 1: unknown header `descripton`. Did you mean `description`?": ("name,descripton\na,b", ".csv"),
    "Did you mean `description`? To keep": ("descripton\nb", ".csv"),
    "Did you mean `weight`?": ("description,weigth\na,2", ".csv"),
    "Did you mean `script_2`?": ("script_1,scrpt_2\na,b", ".csv"),
    "Did you mean `script_1`?": ("name,script\na,b", ".csv"),
    "line 1: is not a header row": ("A busy clerk\nA student\n", ".csv"),
    "line 1: looks like data above the header": ("a,b,c\nname,description,age\nd,e,f", ".csv"),
    "`name` and `名前` head the same column twice": ("name,名前\na,b", ".csv"),
    "`Age` and `age` head": ("name,Age,age\na,1,2", ".csv"),
    "line 5: column 3 has a value (`terse`) but no header": ('name,goal\na,"x\ny"\n\nb,busy, terse', ".csv"),
    "line 3: a quote is not closed": ('name,description\na,b\nc,"open\nd,e\n', ".csv"),
    "line 2: a quote is not closed": ('name,description\nc,"open\nd,"e"\n', ".csv"),
    "line 3: weight: `-1` is not a number": ("sep=;\ndescription;weight\nx;-1", ".csv"),
    "line 2: weight: `1,200` can be read in two ways": ("goal\tweight\nx\t1,200", ".tsv"),
    "line 2: weight: `1.200` can be read in two ways": ("goal\tweight\nx\t1.200\ny\t1,5", ".tsv"),
    "line 4: has nothing but a name": (CLEAN + "Source: our survey\n", ".csv"),
    "holds no personas": ("name,description\n", ".csv"),
    "Save it as .xlsx or CSV": (b"\xd0\xcf\x11\xe0", ".xls"),
    "Use .yaml .yml .json": ("a", ".txt"),
    "is not an .xlsx workbook": (CLEAN, ".xlsx"),
    "is not a Parquet file": (CLEAN, ".parquet"),
    "sheet `a`, row 4: weight: `many`": (workbook(a=[[], [], ["goal", "weight"], ["x", "many"]]), ".xlsx"),
    "row 2: column 2 has a formula with no result (#REF!)": (workbook(a=[HEADER, ["x", "#REF!"]]), ".xlsx"),
    "row 2: column 3 has a formula with no result": (workbook(a=[HEADER, ["x", "y", "=1+1"]]), ".xlsx"),
    "the sheets `a`, `b` each have": (workbook(a=[HEADER, *ROWS], b=[HEADER, *ROWS]), ".xlsx"),
    "row 2: weight: `-1`": (parquet({"goal": ["x", "y"], "weight": [1, -1]}), ".parquet"),
    "has the same column twice": (parquet({"attributes": [{"a": 1}], "attributes.a": [2]}), ".parquet"),
    "the column `photo` holds bytes": (parquet({"name": ["a"], "photo": [b"\xff"]}), ".parquet"),
    "persona 2: script[1]: should be a message": ("- a\n- script: [hi, {b: c}]", ".yaml"),
    "persona 1: gaol: unknown key. Did you mean `goal`?": ('[{"gaol": "x"}]', ".json"),
    "should be a list of personas": ("name: a", ".yaml"),
    "line 3: is not valid JSON": ('"a"\n\n{"name": "b",}', ".jsonl"),
}


@pytest.mark.parametrize("expected", MISTAKES)
def test_a_mistake_names_its_place(refusal, expected):
    assert expected in refusal(*MISTAKES[expected])


def test_too_many_personas(refusal, monkeypatch):
    assert "100,000 personas" in refusal(parquet({"name": ["x"] * (MAX_PERSONAS + 1)}), ".parquet")
    monkeypatch.setattr("simulator.scenario.files.personas.MAX_PERSONAS", 2)
    assert "limit of 2 personas" in refusal("name\na\nb\nc\n")


def test_too_large_a_file(tmp_path):
    with (tmp_path / "people.csv").open("wb") as file:
        file.truncate(64 * 2**20 + 1)
    with pytest.raises(InputError, match="limit of 64 MiB"):
        read_personas(tmp_path / "people.csv")


def written_by_cell(cells):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        for place, text in cells.items():
            sheet.write(place, text)
    return file.getvalue()


def test_a_workbook_with_one_far_cell(refusal):
    assert "5,000,000 cells" in refusal(written_by_cell({"A1": "name", "XFD400": "x"}), ".xlsx")


def test_small_files_that_unpack_to_something_huge(refusal):
    text = "x" * 30_000
    assert "256 MiB" in refusal(
        written_by_cell({f"A{row}": "あ" * 32_000 for row in range(1, 3_000)}), ".xlsx"
    )
    column = pl.Series([text], dtype=pl.Categorical).gather([0] * 10_000)
    assert "256 MiB" in refusal(parquet({"description": column}), ".parquet")
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("xl/worksheets/sheet1.xml", "")
        archive.infolist()[0].file_size = 2**30
    assert "256 MiB" in refusal(file.getvalue(), ".xlsx")


def test_text_formats_need_no_heavy_library(tmp_path):
    (tmp_path / "people.csv").write_text(CLEAN, encoding="utf-8")
    code = (
        "import pathlib, sys; from simulator.personas import replay;"
        "from simulator.scenario.files.personas import read_personas;"
        "read_personas(pathlib.Path(sys.argv[1])); print({'polars', 'fastexcel'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path / "people.csv"]).strip() == b"set()"


@settings(derandomize=True, database=None, deadline=None, max_examples=80)
@given(st.sampled_from(["clean", "JSON", "xlsx", "nested Parquet"]), st.floats(0, 1), st.binary(max_size=4))
def test_a_damaged_file_gives_people_or_a_message(tmp_path_factory, form, place, damage):
    content, suffix = SAME_PEOPLE[form]
    data = bytearray(content.encode() if isinstance(content, str) else content)
    start = int(place * len(data))
    data[start : start + len(damage)] = damage
    path = tmp_path_factory.getbasetemp() / f"damaged{suffix}"
    path.write_bytes(data)
    with suppress(InputError):
        assert all(isinstance(persona, PersonaSpec) for persona in read_personas(path))


def test_a_json_persona_may_have_keys_and_lists_of_its_own(tmp_path):
    person = {
        "名前": "Ann",
        "Goal": "a refund",
        "age": 34,
        "hobbies": ["囲碁"],
        "attributes": {"pets": ["cat"]},
    }
    for name, data in (("a.json", {"version": 1, "people": [person]}), ("a.jsonl", person)):
        (tmp_path / name).write_text(json.dumps(data))
        (read,) = read_personas(tmp_path / name)
        assert (read.name, read.goal) == ("Ann", "a refund")
        assert read.attributes == {"age": 34, "hobbies": '["囲碁"]', "pets": '["cat"]'}


@pytest.mark.parametrize("key", ["exampels", "behaviors", "fact", "scripts", "descripton"])
def test_a_near_miss_of_a_real_key_is_still_an_error(tmp_path, key):
    (tmp_path / "a.json").write_text(json.dumps([{"goal": "x", key: "y"}]))
    with pytest.raises(InputError, match=f"{key}: unknown key. Did you mean"):
        read_personas(tmp_path / "a.json")


@pytest.mark.parametrize("header", ["氏名", "氏　名", "お名前", "ペルソナ名"])
def test_other_headers_give_the_name(read, header):
    assert read(f"名簿\n\n{header};部署\n青木花;営業\n青木花;経理\n") == [
        {"name": "青木花", "attributes": {"部署": "営業"}},
        {"name": "青木花 (2)", "attributes": {"部署": "経理"}},
    ]
    assert read(f"name,{header}\na,青木花")[0]["name"] == "a"
    assert read(f"{header},script_1\n青木花,{{{{ {header} }}}}です")[0]["attributes"].popitem()[1] == "青木花"


def test_attributes_alone_load_if_the_first_row_is_clearly_a_header(read):
    assert read("名簿\n部署\t勤続\n営業\t3年\n") == [{"attributes": {"部署": "営業", "勤続": "3年"}}]
    assert len(read("年齢,口調\n（歳）,-\n不明,丁寧\n")) == 1
    assert len(read("部署,口調\n" + "営業,丁寧\n経理,早口\n" * 3)) == 6
    for text in ("青木,34\n井上,61\n", "看護師,せっかち\n農家,話し好き\n", "No,質問,回答\n1,いつ?,月末\n"):
        with pytest.raises(InputError, match="line 1: is not a header row"):
            read(text)
