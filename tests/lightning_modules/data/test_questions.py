import json
import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from lightning_modules.data.config import BenchmarkConfig
from lightning_modules.data.mixture import Mixture
from lightning_modules.data.readers.questions import Question
from lightning_modules.data.text_benchmarks import prepare_benchmark
from lightning_modules.errors import InputError

ASKED = [
    Question("Ice is", ["cold", "hot, dry"], 0),
    Question("A café has", ["NA", "no", "tea"], 2),
]


def jsonl(row):
    return "".join(json.dumps(row(x)) + "\n" for x in ASKED)


def arc(x):
    labels = list("ABC" if x.answer else "12")[: len(x.choices)]
    choices = {"text": x.choices, "label": labels}
    return {"id": "a 1", "question": x.context, "choices": choices, "answerKey": labels[x.answer]}


@pytest.fixture
def read(tmp_path):
    def read(name, content, **keys):
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        if isinstance(content, pa.Table):
            pq.write_table(content, path)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        config = BenchmarkConfig(path=str(tmp_path / name.partition("/")[0]), **keys)
        return prepare_benchmark(config, None, tmp_path / "cache")

    return read


FORMS = {
    "index.jsonl": jsonl(lambda x: {"ctx": x.context, "endings": x.choices, "label": x.answer}),
    "text.jsonl": jsonl(
        lambda x: {"prompt": x.context, "options": x.choices, "gold": x.choices[x.answer]}
    ),
    "ragged.jsonl": jsonl(
        lambda x: (
            {"goal": x.context, "label": x.answer}
            | {f"sol{n}": choice for n, choice in enumerate(x.choices, 1)}
        )
    ),
    "arc.jsonl": jsonl(arc),
    "arc.parquet": pa.Table.from_pylist(list(map(arc, ASKED))),
    "letters.csv": 'Question,A,B,C,Answer\nIce is,cold,"hot, dry",,a\nA café has,NA,no,tea,C\n',
    "excel.csv": (
        "My quiz;;;;\r\n;;;;\r\nAnswer;Context;Choice 1;Choice 2;Choice 3\r\n"
        "1;Ice is ;cold;hot, dry;\r\n;;;;\r\n3;A café has;NA;no;tea\r\n"
    ).encode("utf-16"),
    "pandas.tsv": (
        "\tquestion\tchoices\tanswer\n0\tIce is\t['cold', 'hot, dry']\t0.0\n"
        "1\tA cafe\u0301 has\t['NA', 'no', 'tea']\t2.0\n"
    ),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_questions(read, name):
    assert read(name, FORMS[name]).questions() == ASKED


def test_a_folder_of_blimps_files_is_grouped_by_template(read):
    def pairs(template):
        row = {"sentence_bad": "He run.", "sentence_good": "He runs.", "UID": template, "x": "y z"}
        return 2 * (json.dumps(row) + "\n")

    alone = read("blimp/a.jsonl", pairs("a"))
    both = read("blimp/b.jsonl", pairs("b"))
    assert both.questions() == [Question("", ["He runs.", "He run."], 0, x) for x in "aabb"]
    data = Mixture({}, {"alone": alone, "both": both})
    assert data.groups("alone") == [] and len(set(data.groups("both"))) == 2


def test_columns_and_the_kind_of_answer_can_be_named(read):
    table = "story,q,x,y,right,topic\nOnce,How many?,1,2,1,t\n"
    keys = {"context": ["story", "Q"], "choices": ["x", "y"], "group": "topic", "answer": "right"}
    for answers, position in {"text": 0, "from 0": 1, "first": 0}.items():
        found = read("a.csv", table, answers=answers, **keys).questions()
        assert found == [Question("Once\nHow many?", ["1", "2"], position, "t")]


def test_a_folder_with_several_splits_is_refused(read):
    read("quiz/test.csv", "good,bad\nx,y\n")
    with pytest.raises(InputError, match=r"test\.csv and .*train\.csv are different splits"):
        read("quiz/train.csv", "good,bad\nu,v\n")


def test_a_table_of_documents_is_text(read):
    assert read("a.jsonl", '{"text": "A poem", "label": 1}').sizes == {"test": 7}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "a,b,answer\nx,y,x\nx,y,y\nx,y,z\n", "a.csv:4: the answer 'z' is not among"),
        ("a.csv", "a,b,answer\nx,y,0\nx,y,0\nx,y,2\n", "a.csv:4: the answer '2' is not among"),
        ("a.csv", "a,b,c,answer\nx,y,z,A\nx,y,,C\n", "a.csv:3: the answer 'C' is not among"),
        ("a.csv", "a,b,answer\nx,y,A\nx,y,\n", "a.csv:3: the answer '' is not among"),
        ("a.csv", "a,b,c,answer\nx,y,z,1\nx,y,z,2\n", "'answers: from 0' or 'answers: from 1'"),
        ("a.csv", "a,b,answer\n1,0,0\n", "a.csv:2: the answer '0' is ambiguous"),
        ("a.csv", "good,bad\nyes,no\nyes, sir,no\n", "a.csv:3: 3 cells under 2 headings"),
        ("a.csv", "good,bad\nyes,no\nyes\n", "a.csv:3: choice 2 is empty"),
        ("a.csv", "good,bad,good\nx,y,z\n", "a.csv:1: two columns are named 'good'"),
        ("a.csv", "good,bad\n", "a.csv has no questions"),
        ("a.csv", "left,right\nx,y\n", "there are no choices among 'left', 'right'"),
        ("a.csv", "a,b\nx,y\n", "there is no answer among"),
        ("a.csv", "a,b,label,target\nx,y,0,1\n", "the answer could be label or target"),
        ("a.csv", "sentence,option1,option2,answer\nA _ b,x,y,2\n", "the context is unclear"),
        ("a.csv", f"tale,question,a,b,answer\n{'once ' * 12},Who?,x,y,a\n", "context is unclear"),
        ("a.csv", "choices,answer\n['x' 'y'],0\n", "a.csv:2: a question needs two choices"),
        ("a.jsonl", '{"endings": []}\n' + FORMS["index.jsonl"], "a.jsonl:1: the context (ctx) is"),
        ("a.jsonl", '{"good": "\\ud83d", "bad": "b"}', "a.jsonl:1: the text has half a character"),
    ],
)
def test_bad_questions_are_named(read, name, content, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(name, content)
