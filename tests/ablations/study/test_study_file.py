import contextlib
import time

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ablations import InputError
from ablations.planning.runs import cautions
from ablations.planning.tuning import search_space
from ablations.study.loader import load_study
from ablations.study.overrides import Overrides, parse_assignments
from ablations.study.variants import expand_rows, grid_axes

CLEAN = """\
scale: demo
base:
  model:
    layers: 2
  train.lr: 1e-4
variants:
  learned: {model.positions: learned}
seeds: 2
"""


@pytest.fixture
def rows_of(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(text, **overrides):
        (tmp_path / "study.yaml").write_bytes(text.encode() if isinstance(text, str) else text)
        study = load_study("study.yaml", Overrides(**overrides))
        cautions(study, rows := expand_rows(study))
        if study.file.tune:
            search_space(study, study.file.tune, rows)
        return {row.name: row for row in rows}

    return read


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("  ", "\t").replace(": 2", ":\t2"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("1e-4", "0.0001").replace("layers: 2", "layers: 2.0"),
        CLEAN.replace("1e-4", "'1E-4'"),
        CLEAN.replace(": learned}", ": Learned}").replace("demo", "DEMO"),
        f"---\n{CLEAN}vary:\ngrid:\n...\n",
        CLEAN.replace("{model.positions: learned}", "{<<: &x {model: {positions: learned}}}"),
    ],
    ids=range(10),
)
def test_an_ordinary_file_gives_the_same_rows_as_a_clean_one(rows_of, text):
    found, expected = ({k: row.config for k, row in rows_of(x).items()} for x in (text, CLEAN))
    assert found == expected and found["base"]["train.lr"] == 1e-4


@pytest.mark.parametrize("seeds", ["4..9", "{min: 4, max: 9}", "{min: '4', max: '9'}"])
def test_rounds_however_they_are_written(tmp_path, seeds):
    (path := tmp_path / "study.yaml").write_text(f"seeds: {seeds}")
    rounds = load_study(path, Overrides()).file.seeds
    assert (rounds.min, rounds.max) == (4, 9)


def test_words_that_look_like_values_stay_text(rows_of):
    rows = rows_of("data: {languages: [no, on], version: 1.10}\nvariants: {007: {}, 1.50: {}}")
    assert list(rows) == ["base", "007", "1.50"]
    assert rows["base"].config["data.languages"] == ["no", "on"]
    assert rows["base"].config["data.version"] == "1.10"


def test_vary_and_grid_skip_the_base_and_a_named_row_stays(rows_of):
    rows = rows_of(
        "variants: {twin: {model.d_k: 8}}\nvary: {model.heads: [1, 8]}\n"
        "grid: {model.attention: [dot, additive], model.scaled: [true, false]}"
    )
    assert list(rows) == [
        "base",
        "twin",
        "heads 1",
        "attention dot, scaled false",
        "attention additive, scaled true",
        "attention additive, scaled false",
    ]
    assert rows["twin"].config == rows["base"].config and rows["base"].cell == ("dot", True)
    assert (
        rows["heads 1"].changes == {"model.heads": 1} and rows["heads 1"].config["model.d_k"] == 64
    )
    axes = grid_axes(load_study("study.yaml", Overrides()), list(rows.values()))
    assert axes == {"model.attention": ["dot", "additive"], "model.scaled": [True, False]}


@pytest.mark.parametrize(
    ("key", "times", "expected"),
    [
        ("model.layers", "1/3", 2),
        ("model.layers", 0.01, 1),
        ("model.layers", 0.75, 5),
        ("model.d_k", 0.5, 4),
        ("train.lr", 2, 0.016),
        ("train.label_smoothing", 3, 0.3),
    ],
)
def test_times_applies_to_the_resolved_base_after_set(rows_of, key, times, expected):
    rows = rows_of(f"variants: {{x: {{{key}: {{times: {times}}}}}}}", settings={"model.layers": 6})
    assert rows["x"].changes == {key: expected} and rows["x"].config[key] == expected


def test_flags_beat_the_file_which_beats_the_scale(rows_of, tmp_path):
    given = parse_assignments(["model.layers=5", "model.scaled=false"])
    base = rows_of(CLEAN, scale="quick", data="corpus", languages="pt-BR,en", settings=given)[
        "base"
    ].config
    assert (base["model.layers"], base["model.scaled"], base["model.d_model"]) == (5, False, 64)
    assert (base["data.hub"], base["data.path"]) == (None, str(tmp_path / "corpus"))
    assert base["data.languages"] == ["pt-BR", "en"] and base["train.lr"] == 1e-4


BOMB = "a: &a [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"{new}: &{new} [{', '.join([f'*{old}'] * 9)}]\n"
    for old, new in zip("abcdefgh", "bcdefghi", strict=True)
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("base:\n  model.head: 4", "2: unknown key 'model.head'. Did you mean 'model.heads'?"),
        ("base:\n  heads: 4", "2: unknown key 'heads'. Did you mean 'model.heads'?"),
        ("\nvarients: {}", "2: unknown key 'varients'. Did you mean 'variants'?"),
        ("model: {heads: 4}", "1: unknown key 'model'. It belongs under 'base:'."),
        ("seeds: 2\nseeds: 3", "2: 'seeds' is repeated."),
        ("base:\n  model: {heads: 2}\n  model.heads: 4", "3: model.heads is repeated"),
        ("variants:\n  a: {}\n  a: {}", "3: 'a' is repeated"),
        ("variants:\n  base: {}", "2: two variants are named 'base'"),
        (
            "variants: {heads 1: {}}\nvary: {model.heads: [1]}",
            "2: two variants are named 'heads 1'",
        ),
        (
            "\nvary: {model.heads: [4, 5]}",
            "2: in the variant 'heads 5': model.heads (5) does not divide",
        ),
        ("base:\n  train.warmup: 900", "2: train.warmup (900) is longer than train.steps (800)"),
        ("base: {model.positions: lerned}", "Did you mean 'learned'?"),
        ("base: {model.dropout: 1}", "1: model.dropout is 1, but it must be less than 1."),
        ("base: {model.layers: true}", "1: model.layers is True, but it must be a number."),
        ("base: {train.lr: .nan}", "1: train.lr is '.nan', but it must be a number."),
        ("variants: {a: {model.norm: {times: 2}}}", "the baseline's model.norm is not a number"),
        ("variants: {a: {model.layers: {times: 1/0}}}", "a fraction such as 1/3"),
        ("seeds: [1, 1]", "must not repeat a seed"),
        ("scale: quik", "1: unknown preset 'quik'. Did you mean 'quick'?"),
        ("tune: {space: {train.lr: {low: 1, high: 0.1}}}", "a low below its high"),
        ("tune: {space: {model.dropout: {low: 0, high: 1.5}}}", "model.dropout is 1.5"),
        ("vary: {train.lr: [1]}\ntune: {space: {train.lr: [2, 3]}}", "2: train.lr is tuned"),
        ("base:\n  model.heads: 2\n\tmodel.layers: 2", "3: indented with a tab"),
        ("base: {model.heads: 2\nseeds: 1", "2: not YAML"),
        ("seeds: !!python/object/apply:int [3]", "takes no tags"),
        ("seeds: 1\n---\nseeds: 2", "3: a second document"),
        ("", "is empty"),
        (b"name: \xe4", "1: this is not UTF-8"),
        (f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 20_000}]", "more than 1,048,576 characters"),
        (f"seeds: 10000\nvary: {{model.d_ff: {list(range(1, 1001))}}}", "1: that makes 10,010,000"),
        ("base: {train.steps: 1e15}", "1: train.steps is 1000000000000000.0, but it must be less"),
        (BOMB, "more than 50,000 values"),
        ("a: " + "[" * 100_000, "nested more than 20 deep"),
        ("#" * 300_000, "larger than a study file may be"),
        ("grid: {" + ", ".join(f"k{n}: [1, 2]" for n in range(30)) + "}", "1,073,741,824 variants"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_fault_is_refused_with_its_place_and_cause(rows_of, text, message):
    started = time.process_time()
    with pytest.raises(InputError) as error:
        rows_of(text)
    assert str(error.value).startswith("study.yaml") and message in str(error.value)
    assert time.process_time() - started < 20, "a limit that only holds after the work is no limit"


PIECES = [
    *CLEAN.replace("\n", " \n ").split(" "),
    *"[]{},:-&*!|>'\"#%?\t\0 ",
    "times",
    "vary:",
    "grid:",
    "null",
    "1e999",
    "<<",
]
KEYS = st.sampled_from(
    [
        "model",
        "model.heads",
        "data.languages",
        "data.path",
        "train.lr",
        "train.steps",
        "times",
        "space",
        "low",
        "x",
    ]
)
VALUES = st.recursive(
    st.sampled_from(["1", "-1", "0.5", "x", "true", "null", "1e400", "9" * 40, "a:B", "./a.py:B"]),
    lambda inner: (
        st.lists(inner, max_size=3).map(lambda x: f"[{', '.join(x)}]")
        | st.dictionaries(KEYS, inner, max_size=2).map(
            lambda x: "{" + ", ".join(f"{k}: {v}" for k, v in x.items()) + "}"
        )
    ),
    max_leaves=4,
)
SECTIONS = st.sampled_from(
    [
        "base",
        "variants",
        "vary",
        "grid",
        "data",
        "seeds",
        "tune",
        "scale",
        "name",
        "margin",
        "claims",
        "scales",
        "module",
    ]
)


@settings(
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=600,
    suppress_health_check=list(HealthCheck),
)
@given(
    st.binary(max_size=30)
    | st.lists(st.sampled_from(PIECES), max_size=20).map(" ".join)
    | st.tuples(SECTIONS, KEYS, VALUES).map(lambda x: f"{x[0]}: {{{x[1]}: {x[2]}}}")
    | st.tuples(SECTIONS, VALUES).map(": ".join)
)
def test_any_bytes_give_rows_or_a_message(rows_of, text):
    with contextlib.suppress(InputError):
        assert next(iter(rows_of(text))) == "base"
