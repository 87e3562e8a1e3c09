import json

import numpy as np
import pandas as pd
import pytest

from ppl_lda import DMR, SVI, Corpus, fit, load
from ppl_lda.corpus.columns import names_in, numbers_in
from ppl_lda.corpus.files import read_word_groups
from ppl_lda.corpus.formulas import Design, covariates_of

TABLE = pd.DataFrame(
    {"Party": ["a", "b", "c", "a", "b", "a"], "the day": [1, 5, 9, 20, 30, 31], "age": [3, 1, 4, 1, 5, 9]}
)


def design(formula):
    return Design(formula, json.loads(json.dumps(covariates_of(formula, TABLE))))


@pytest.mark.parametrize(
    "formula", ["party", "~ party + bs(age, df=4)", "party * `the day`", "log(age) + I(age ** 2)", "C(age)"]
)
def test_new_documents_get_the_columns_of_the_training_ones(formula):
    own = design(formula)
    whole = own(TABLE)
    np.testing.assert_allclose([whole.mean(0), whole.std(0) - 1], 0, atol=1e-12)
    np.testing.assert_allclose(own(TABLE[4:5]), whole[4:5])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"Party": "d"}, "'d'"),
        ({"Party": None}, "'party' is missing for document 0"),
        ({"age": np.nan}, "'age' is missing"),
        ({"age": "old"}, "must hold numbers, but document 0 has 'old'"),
        ({"age": 0}, "infinite"),
    ],
)
def test_a_bad_covariate_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        design("party + log(age)")(TABLE.assign(**change))


def test_documents_with_no_covariates_are_average_but_with_some_are_refused():
    with pytest.warns(UserWarning, match="average"):
        assert not design("party + age")(TABLE[[]]).any()
    with pytest.raises(ValueError, match="no column 'age'"):
        design("party + age")(TABLE[["Party"]])


@pytest.mark.parametrize(
    "formula", ["y ~ age", "age +", "np.log(age)", "{open('x', 'w')}", "I([x for x in age])", "I(age.T)", 3]
)
def test_a_formula_is_a_right_side_with_no_code_in_it(formula):
    with pytest.raises(ValueError, match="formula"):
        DMR(2, formula)


def test_code_in_a_file_s_formula_is_not_run(tmp_path):
    result = fit(DMR(2, "age"), Corpus.from_counts(np.ones((6, 2), int), metadata=TABLE), SVI(1))
    result.run["model"]["settings"]["formula"] = f"I(open('{tmp_path}/ran', 'w'))"
    result.save(tmp_path / "model.lda")
    with pytest.raises(ValueError, match="formula"):
        load(tmp_path / "model.lda")
    assert not (tmp_path / "ran").exists()


def test_names_come_from_lists_text_and_numbers():
    table = pd.DataFrame({" Who": ["a; b ;a", ["c", "d"], 3.0, None, "", np.nan]})
    assert names_in(table, "who") == [["a", "b"], ["c", "d"], ["3"], [], [], []]
    assert names_in(table, "other") == [[]] * 6
    np.testing.assert_array_equal(numbers_in(pd.Series(["1.5", " ", None, 2])), [1.5, np.nan, np.nan, 2])


@pytest.mark.parametrize(
    "content", ["a,b\nx,1\ny,2\n", "Survey\n\na;b\r\nx;1\r\n;\r\ny;2\r\n", "\ufeffa\tb\nx\t1\ny\t2"]
)
def test_metadata_comes_from_a_file_with_a_row_for_each_document(tmp_path, content):
    (path := tmp_path / "meta.csv").write_text(content, "utf-8")
    corpus = Corpus.from_counts([[1], [2]], metadata=pd.DataFrame({"A": [0, 0], "c": [7, 8]}, ["p", "q"]))
    assert corpus.with_metadata(path).metadata.T.to_dict() == {
        "p": {"c": 7, "a": "x", "b": 1},
        "q": {"c": 8, "a": "y", "b": 2},
    }
    with pytest.raises(ValueError, match="2 rows for 1 documents"):
        corpus[:1].with_metadata(path)


def test_seed_words_come_from_a_file(tmp_path):
    (path := tmp_path / "seeds.txt").write_text("\ufeffsport: match, goal\n\nbank loan\n体育：足球、比赛\n", "utf-8")
    assert read_word_groups(path) == {"sport": ["match", "goal"], "bank": ["bank", "loan"], "体育": ["足球", "比赛"]}
