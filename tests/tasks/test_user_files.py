import pytest

from acts_analysis.io.files.limits import MAX_FILE_BYTES, MAX_ROW_CHARS, MAX_ROWS

EXPECTED = [("Five, times five?", "025"), ('Сколько "это";\n十一?', "1.10")]
CSV = 'question,answer\n"Five, times five?",025\n"Сколько ""это"";\n十一?",1.10\n'
ONE = '{"question": "Five, times five?", "answer": "025"}'
TWO = '{"question": "Сколько \\"это\\";\\n十一?", "answer": 1.10}'
SAVED = {
    "plain.csv": CSV,
    "windows.CSV": "\ufeff" + CSV.replace("\n", "\r\n"),
    "old-mac.csv": CSV.replace("\n", "\r"),
    "titled.csv": "Question list, March\nquestion\n,\n" + CSV.replace("025\n", "025\n,\n\n"),
    "cased.csv": CSV.replace("question,answer", " Question , ANSWER,,"),
    "joined.csv": CSV.replace("025\n", "025\nquestion,answer\n"),
    "semicolons.csv": 'sep=;\nquestion;answer\nFive, times five?;025\n"Сколько ""это"";\n十一?";1,10\n',
    "indexed.tsv": '\tquestion\tanswer\n0\tFive, times five?\t025\n1\t"Сколько ""это"";\n十一?"\t1.10\n',
    "lines.jsonl": f"\ufeff{ONE}\r\n\r\n{TWO}\r\n",
    "lines.json": f"{ONE}\n{TWO}",
    "array.json": f"[\n{ONE},\n{TWO}\n]\n",
    "wrapped.json": f'{{"title": "sums", "examples": [{ONE}, {TWO}]}}',
    "typed.parquet": [{"Question": question, "answer": answer} for question, answer in EXPECTED],
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_gives_the_same_task_however_it_was_saved(load, write, name):
    task = load(name="mine", path=write(name, SAVED[name]), grader="number")
    assert [(one.question, one.gold) for one in task.instances] == EXPECTED
    assert task == load(name="mine", path=write("clean.csv", CSV), grader="number")


BAD = {
    "split.csv": ("question,answer\n\na,1\nb, then c,2\n", "line 4: more values"),
    "padded.csv": ("question,answer,,\nb, then c,2,\n", "line 2: more values"),
    "gap.csv": ('Title\nquestion,answer\n"a\nb",1\nc,\n', "line 5: 'answer' is empty"),
    "quote.csv": ('question,answer\na,1\n"b,2\nc,3\n', "line 3: a value opens with a double quote"),
    "column.csv": ("prompt;result\na;1\n", "no column 'question'; the row has 'prompt', 'result'"),
    "twice.csv": ("question,answer,answer\na,1,2\n", "more than one column is named 'answer'"),
    "latin.csv": ("question,answer\ncafé,1\n".encode("latin-1"), "line 2: not UTF-8"),
    "wide.csv": (CSV.encode("utf-16"), "not UTF-8"),
    "comma.csv": ("question;answer\na;1,250\n", "line 2: '1,250' can be read two ways"),
    "point.csv": ("question;answer\na;1.250\n", "write 1250 or 1.2500"),
    "header.csv": ("question,answer\n", "has no rows"),
    "empty.json": ("", "has no rows"),
    "cut.jsonl": (f"{ONE}\n{TWO[:-1]}\n{ONE}", "line 2: not valid JSON"),
    "cut.json": (f"[{ONE},\n", "not valid JSON"),
    "null.json": (f'[\n{ONE},\n{{"question": "a", "answer": null}}]', "line 3: 'answer' is empty"),
    "list.jsonl": ('{"question": "a", "answer": [1, 2]}', "should be a single value"),
    "scalar.jsonl": (f"{ONE}\n7", "line 2: expected a record"),
    "twice.jsonl": ('{"question": "a", "answer": 1, "answer": 2}', "given twice"),
    "half.jsonl": ('{"question": "\\ud83d", "answer": 1}', "surrogate"),
    "deep.json": ("[" * 100_000, "nested too deeply"),
    "text.parquet": ("not Parquet", "as Parquet"),
    "sheet.xlsx": ("", "as a workbook"),
    "sheet.xls": ("", "save it as CSV"),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_file_is_named_with_its_line_and_cause(refusal, write, name):
    content, words = BAD[name]
    error = refusal(name="mine", path=write(name, content), grader="number")
    assert error.place[:1] in [("path",), ()] and name in str(error) and words in str(error)


def test_files_past_a_limit_are_refused(refusal, write, tmp_path):
    with (tmp_path / "big.csv").open("wb") as sparse:
        sparse.truncate(MAX_FILE_BYTES + 1)
    long = "x" * (MAX_ROW_CHARS + 1)
    for name, words in [
        ("big.csv", "the limit is 1,000,000,000"),
        (write("long.csv", f"question,answer\n{long},1\n"), "line 2: the row is longer"),
        (write("long.jsonl", [{"question": "a", "answer": 1, "unused": long}]), "line 1: the row is longer"),
        (write("many.csv", "question,answer\n" + "a,1\n" * (MAX_ROWS + 1)), "1,000,000 rows"),
        (write("many.jsonl", '{"question": "a"}\n' * (MAX_ROWS + 1)), "1,000,000 rows"),
    ]:
        assert words in str(refusal(name="mine", path=name, grader="number"))


@pytest.mark.parametrize(
    ("typed", "gold"),
    [("1,5", "1.5"), ("0,125", "0.125"), ("-1.234,5", "-1234.5"), ("1,234", "1,234"), ("1,234.5", "1,234.5")],
)
def test_decimal_commas_are_told_from_thousands(load, refusal, write, typed, gold):
    path = write("a.csv", f'question,answer\na,"{typed}"\n')
    assert load(name="mine", path=path, grader="number").instances[0].gold == gold
    if gold == typed:
        assert load(name="mine", path=path, grader="math").instances[0].gold == typed
    else:  # in mathematics it may be two solutions
        assert f"write {gold} or" in str(refusal(name="mine", path=path, grader="math"))


def test_parquet_floats_keep_their_printed_value(load, tmp_path):
    import pyarrow as pa
    import pyarrow.parquet as pq

    pq.write_table(pa.table({"question": ["a", "b"], "answer": pa.array([0.1, 25], "float32")}), tmp_path / "a.parquet")
    assert [one.gold for one in load(name="mine", path="a.parquet", grader="number").instances] == ["0.1", "25"]
