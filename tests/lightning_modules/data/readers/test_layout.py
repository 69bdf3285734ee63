"""Files' names to splits, sides and languages."""

import pytest


@pytest.mark.parametrize(
    "pattern",
    [
        "{split}.{code}", "{split}.{code}.txt", "{split}.de-en.{code}", "{split}.{code}.tok",
        "{split}.tok.{code}.gz", "{code}.{split}", "{split}_{code}.txt", "{split}.{name}",
        "{split}.{region}", "{split}_{region}.txt", "{split}.{role}", "{role}-{split}.txt",
        "{code}/{split}.txt", "{split}/{name}.txt", "{split}/news.{code}", "data/{split}.{code}",
    ],
)  # fmt: skip
def test_parallel_files_are_found_by_their_usual_names(read_corpus, pattern):
    sides = [("en", "English", "en_US", "src"), ("DE", "Deutsch", "de-CH", "tgt")]
    files = {"README.txt": "about", ".DS_Store": b"\0", "notes.txt": "to do"}
    for split in ("training", "dev", "Test"):
        for code, name, region, role in sides:
            file = pattern.format(split=split, code=code, name=name, region=region, role=role)
            files[file] = f"{split} {role}"
    assert read_corpus(files).splits == {
        "train": [("training src", "training tgt")],
        "valid": [("dev src", "dev tgt")],
        "test": [("Test src", "Test tgt")],
    }


def sets(*names, languages=("en", "de")):
    return {f"{name}.{code}": f"{name} {code}" for name in names for code in languages}


def test_other_languages_and_sets_are_left_alone(read_corpus):
    corpus = read_corpus(sets("train", "train_small", "val", languages=("de", "en", "fr")), "fr-en")
    assert corpus.splits == {"train": [("train fr", "train en")], "valid": [("val fr", "val en")]}
    assert "Not used: train_small" in corpus.notes


def test_the_one_set_without_a_splits_name_is_for_training(read_corpus):
    corpus = read_corpus(sets("europarl", "newstest2014"))
    assert list(corpus.splits) == ["train", "test"]
    assert "Training on europarl" in corpus.notes


def test_the_user_chooses_between_sets(read_corpus, refusal):
    files = sets("train", "newstest2013", "newstest2014")
    assert "newstest2013 or newstest2014" in refusal(files)
    corpus = read_corpus(files, valid="newstest2013")
    assert (corpus.valid[0][0], corpus.test[0][0]) == ("newstest2013 en", "newstest2014 en")
    assert "the sets are" in refusal(files, valid="newstest2012")


def test_regions_tell_two_forms_of_a_language_apart(read_corpus, refusal):
    files = sets("train", languages=("pt-BR", "pt-PT", "en"))
    assert read_corpus(files, "pt-PT,pt-BR").train == [("train pt-PT", "train pt-BR")]
    assert "could each be pt" in refusal(files, "en-pt")


def test_a_language_without_a_code_is_matched_by_its_label(read_corpus):
    files = sets("train", languages=("complex", "simple"))
    assert read_corpus(files, "complex-simple").train == [("train complex", "train simple")]


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (sets("train") | {"valid.en": "x"}, "no file in de beside valid.en"),
        (sets("train") | {"train.de.gz": "x"}, "train.de and train.de.gz"),
        (sets("train") | {"train.tsv": "a\tb"}, "train.tsv"),
        (sets("train") | {"valid.xls": b"\xd0\xcf\x11\xe0"}, "Save it as plain .xlsx"),
        (sets("train", languages=("en", "fr")), "no file in de beside train.en, train.fr"),
        ({"train-00001-of-00002.tsv": "a\tb"}, "one of 2 shards, but 1"),
        ({"picture.png": "x"}, "no corpus in en and de, only picture.png"),
        ({}, "no corpus"),
    ],
)
def test_a_doubtful_folder_is_refused(refusal, files, words):
    assert words in refusal(files)


def test_a_path_may_be_one_table_but_not_one_side(read_corpus, refusal, write_corpus):
    folder = write_corpus({"test.dat": "a\tb", "train.en": "a, b"})
    assert read_corpus(folder / "test.dat").splits == {"train": [("a", "b")]}
    assert "Give its folder" in refusal(folder / "train.en")
    assert "does not exist" in refusal(folder / "absent")


@pytest.mark.parametrize(
    ("files", "languages"),
    [
        (sets("train.de-en"), ("de", "en")),
        ({"train.en-de.tsv": "a\tb"}, ("en", "de")),
        ({"train.csv": "ID,French,English\n1,a,b"}, ("fr", "en")),
        ({"train.jsonl": '{"target_de": "a", "source_en": "b"}'}, ("en", "de")),
    ],
)
def test_languages_are_inferred_and_said(read_corpus, files, languages):
    corpus = read_corpus(files, None)
    assert corpus.languages == languages
    assert "Translating {} to {}".format(*languages) in corpus.notes


@pytest.mark.parametrize(
    "files",
    [
        sets("train"),
        {"train.csv": "en,de,fr\na,b,c"},
        {"train.jsonl": '{"translation": {"de": "a", "en": "b"}}'},
    ],
)
def test_an_open_direction_is_asked_for(refusal, files):
    assert "--languages en-de" in refusal(files, None)


@pytest.mark.parametrize("settings", [{}, {"valid": "val"}])
@pytest.mark.parametrize(
    ("names", "splits"),
    [
        ("src-train.txt tgt-train.txt src-val.txt tgt-val.txt src-test.txt", "train valid"),
        (
            "train.en train.de val.en val.de test_2016.en test_2016.de test_2018.en",
            "train valid test",
        ),
    ],
)
def test_a_test_set_with_one_side_is_passed_over_and_named(read_corpus, names, splits, settings):
    corpus = read_corpus(dict.fromkeys(names.split(), "x\n"), **settings)
    assert list(corpus.splits) == splits.split()
    assert f"{names.split()[-1]} is not used" in corpus.notes
