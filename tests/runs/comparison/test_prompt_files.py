import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_lib.records.errors import InvalidInput
from agent_lib.runs.comparison.prompt_files import read_prompts

PROMPTS = ("What is 2 + 2?", "Hello, café", "Plan a trip")
TABLE = 'id,prompt,kind\n1,What is 2 + 2?,question\n2,"Hello, café",text\n3,Plan a trip,plan\n'
TABBED = "ID\tPrompt\r\n1\tWhat is 2 + 2?\r\n2\tHello, café\r\n3\tPlan a trip\r\n"
LINES = "What is 2 + 2?\nHello, café\nPlan a trip\n"


def read(name, data, **options):
    return read_prompts(data.encode() if isinstance(data, str) else data, name, 100, **options)


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("clean.csv", TABLE),
        ("EXCEL.CSV", TABLE.replace("\n", "\r\n").encode("utf-8-sig")),
        ("mac.csv", TABLE.replace("\n", "\r")),
        ("unicode-text.txt", TABBED.encode("utf-16")),
        ("semicolons.csv", "sep=;\n" + TABBED.replace("\t", ";")),
        ("titled.csv", "Prompts,,\nExported,March,\n,,\n" + TABLE + ",,\n,,\n"),
        ("titled.txt", "My prompts\r\n\r\n" + TABBED),
        ("titled-column.csv", "Questions\n\nPrompt\n" + LINES),
        ("title-with-commas.csv", "Help desk, March, all\n\nUser question\n" + LINES),
        ("commas-unquoted.csv", "prompt\n" + LINES),
        ("no-header.csv", LINES),
        ("twice.csv", TABLE.replace("3,Plan", "id,prompt,kind\n3,Plan")),
        ("fenced.csv", f"```csv\nprompt\n{LINES}```\n"),
        ("notepad.txt", LINES.replace("\n", "\r\n\r\n").encode("utf-8-sig")),
        (
            "keys.jsonl",
            '{"Prompt": "What is 2 + 2?"}\r\n\r\n{"input": "Hello, café"}\n"Plan a trip"',
        ),
        ("list.json", '{"prompts": [\n"What is 2 + 2?",\n"Hello, café",\n"Plan a trip"\n]}'),
        (
            "chats.jsonl",
            "\n".join(f'{{"messages": [{{"role": "user", "content": "{p}"}}]}}' for p in PROMPTS),
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(name, data):
    assert read(name, data) == PROMPTS


def test_a_column_and_an_encoding_can_be_named():
    data = TABLE.replace("prompt", "Frage").encode("cp1252")
    assert read("a.csv", data, column="frage", encoding="cp1252") == PROMPTS


def test_a_line_of_a_text_file_is_not_taken_for_a_header():
    assert read("a.txt", "Hello\nQuestion\nBye") == ("Hello", "Question", "Bye")


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.csv", TABLE.encode("cp1252"), 'line 3 is not UTF-8. Save it as "CSV UTF-8"'),
        ("a.csv", TABLE.replace("prompt", "body"), "Its columns are: id, body, kind"),
        ("a.csv", TABLE.replace('"', ""), "line 3 has more cells than the header"),
        ("a.csv", TABLE.replace('café"', "café"), "line 3 has a stray or unclosed quotation"),
        ("a.csv", TABLE.replace("kind", "Prompt"), "two columns headed"),
        ("a.csv", "prompt\n", "no prompts"),
        ("a.xlsx", b"PK\x03\x04", "workbook"),
        ("a.jsonl", '"a"\n{"prompt": \n', "not valid JSON"),
        ("a.jsonl", '"a"\n{"body": "b"}', "line 2: there is no key 'prompt'. The keys are: body"),
        ("a.txt", "a\n" * 101, "limit of 100"),
    ],
    ids=lambda value: "",
)
def test_an_ambiguous_file_gets_a_message_that_names_the_cause(name, data, message):
    with pytest.raises(InvalidInput, match=f"^{name}: .*{message}"):
        read(name, data)


@given(
    st.lists(st.text('ab é中,;|\t"\n').map(str.strip).filter(bool), min_size=1, max_size=8),
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.booleans(),
    st.booleans(),
)
def test_any_table_that_a_spreadsheet_writes_is_read_back(prompts, separator, encoding, title, ids):
    buffer = io.StringIO()
    rows = [("No", "Prompt"), *enumerate(prompts)]
    csv.writer(buffer, delimiter=separator).writerows(
        [["Test set"], []] * title + [row if ids else row[1:] for row in rows]
    )
    assert read("a.csv", buffer.getvalue().encode(encoding)) == tuple(prompts)
