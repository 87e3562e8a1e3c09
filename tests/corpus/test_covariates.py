import json
import warnings
from datetime import date, datetime, timedelta, timezone
from email.utils import format_datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ppl_lda import DMR, SVI, Corpus, fit, load
from ppl_lda.corpus.formats.files import read_word_groups
from ppl_lda.corpus.metadata.columns import names_in, numbers_in
from ppl_lda.corpus.metadata.formulas import Design, covariates_of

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
        ({"Party": "d"}, "'party' is 'd' for document 0, a level that no training document has"),
        ({"Party": None}, "'party' is missing for document 0"),
        ({"age": np.nan}, "'age' is missing"),
        ({"age": "old"}, "must hold numbers, but document 0 has 'old'"),
        ({"age": 0}, "infinite"),
    ],
)
def test_a_bad_covariate_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        design("party + log(age)")(TABLE.assign(**change))


def test_an_unseen_level_is_named_unless_the_formula_allows_it():
    with pytest.raises(ValueError, match="'age' is 2.0 for document 0, a level"):
        design("C(age)")(TABLE.assign(age=2))
    assert design("I(party == 'a')")(TABLE.assign(Party="d")).shape == (6, 1)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("age + site", "'site' is constant"),
        ("age + dose", "'dose' is constant"),
        ("age + I(age > 100)", "'I\\(age > 100\\)' is constant"),
        ("age + `the day` + born", "collinear: 'born' follows from 'age', so"),
        ("party + side", r"collinear: 'side\[T.right\]' follows from 'party\[T.b\]', 'party\[T.c\]'"),
    ],
)
def test_a_constant_or_collinear_covariate_is_named_and_the_model_still_fits(formula, message):
    side = np.where(TABLE["Party"] == "a", "left", "right")
    table = TABLE.assign(site="here", dose=2.5, born=2024 - TABLE["age"], side=side)
    with pytest.warns(UserWarning, match=message):
        result = fit(DMR(2, formula), Corpus.from_counts(np.ones((6, 2), int), metadata=table), SVI(1))
    assert np.isfinite(result.effects()).all(axis=None)


@pytest.mark.parametrize("formula", ["age", "party", "scale(age) + `the day`", "bs(age, df=4)"])
def test_a_formula_that_a_constant_leaves_unusable_names_it(formula):
    with pytest.raises(ValueError, match="'(age|party)' is constant"):
        terms_of(formula, TABLE.assign(age=3, Party="a"))


@pytest.mark.parametrize("formula", ["0 + party", "cr(`the day`, df=3)", "party + age"])
def test_a_sound_formula_gets_no_warning(formula):
    with warnings.catch_warnings(action="error"):
        design(formula)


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
    with pytest.raises(ValueError, match="2 rows for 1 document\\."):
        corpus[:1].with_metadata(path)


def test_seed_words_come_from_a_file(tmp_path):
    (path := tmp_path / "seeds.txt").write_text("\ufeffsport: match, goal\n\nbank loan\n体育：足球、比赛\n", "utf-8")
    assert read_word_groups(path) == {"sport": ["match", "goal"], "bank": ["bank", "loan"], "体育": ["足球", "比赛"]}


def terms_of(formula, table):
    return Design(formula, covariates_of(formula, table)).terms


def days(*cells):
    return covariates_of("x", pd.DataFrame({"x": cells}))["x"]


@pytest.mark.parametrize(
    "cell",
    [
        "Wed Oct 10 20:19:24 +0000 2018",
        "Wed, 10 Oct 2018 13:19:24 -0700 (PDT)",
        "10 Oct 2018 20:19:24 GMT",
        "Wed, 10 Oct 18 15:19:24 EST",
        "Wed Oct 10 13:19:24 PDT 2018",
        "Wed Oct 10 20:19:24 2018",
        "Wed Oct 10 2018 22:19:24 GMT+0200 (Central European Summer Time)",
        "10/Oct/2018:22:19:24 +0200",
        "Wednesday, October 10th, 2018 at 8:19:24 PM",
        "2018-10-10T22:19:24+02:00",
        "2018-10-10 20:19:24 UTC",
        "2018-10-10 22:19:24 +0200 CEST",
        "2018/10/10 22:19:24 +0200",
        datetime(2018, 10, 10, 22, 19, 24, tzinfo=timezone(timedelta(hours=2))),
    ],
)
def test_a_time_stamp_is_a_number_of_days(cell):
    assert days(cell) == pytest.approx([1539202764 / 86400], abs=1e-6)


def test_dates_and_periods_are_numbers_of_days():
    assert days(date(1970, 1, 3), date(1970, 2, 1)) == [2, 31]
    assert days(pd.Period("1970-01"), pd.Period("1970-02")) == [0, 31]


@settings(max_examples=25)
@given(st.lists(st.tuples(st.integers(0, 2**31), st.integers(-11, 12)), min_size=1, max_size=4))
def test_mail_dates_may_mix_their_zones(stamps):
    moments = [datetime.fromtimestamp(seconds, timezone(timedelta(hours=zone))) for seconds, zone in stamps]
    expected = pytest.approx([seconds / 86400 for seconds, _ in stamps], abs=1e-6)
    assert days(*map(format_datetime, moments)) == expected
    assert days(*moments) == expected


@pytest.mark.parametrize("cell", ["Oct 10 20:19:24", "Oct 2018", "Mark 3:16", "10 Oct 2018 notes", "May"])
def test_what_names_no_day_stays_text(cell):
    assert days(cell) == [cell]


def test_time_stamps_in_a_file_give_one_term(tmp_path):
    rows = [f"cats,Wed Oct 10 20:{minute:02}:24 +0000 2018" for minute in range(30)]
    (tmp_path / "a.csv").write_text("\n".join(["text,sent", *rows]))
    assert terms_of("sent", Corpus.read(tmp_path / "a.csv").metadata) == ["sent"]


@pytest.mark.parametrize("formula", ["age + `the note`", "age + C(`the note`)", "age:`the note`"])
def test_text_with_nearly_a_level_per_document_is_refused(formula):
    table = pd.DataFrame({"age": range(20), "the note": [f"day {at % 18 + 1}" for at in range(20)]})
    with pytest.raises(ValueError, match="'the note' is text with 18 levels in 20 documents"):
        terms_of(formula, table)
    assert len(terms_of(formula, table.assign(**{"the note": ["early", "late"] * 10}))) == 2
    assert terms_of("age + I(`the note` == 'day 1')", table) == ["age", "I(the note == 'day 1')"]
    dated = table.assign(**{"the note": [f"2024-12-{at + 1:02}" for at in range(20)]})
    assert terms_of("age + `the note`", dated) == ["age", "the note"]


def test_the_covariates_of_a_saved_model_may_have_a_level_per_document():
    assert len(Design("note", {"note": list("abcdefghijkl")}).terms) == 11


@pytest.mark.parametrize("name", ["my day", "it's (m²)", "class", "2nd", "a:b", 'the "day"', "日 期"])
@pytest.mark.parametrize("formula", ["bs(`{0}`, df=4)", "scale(`{0}` * `{0}`) + my_day", "C(`{0}`)", "`{0}`:my_day"])
def test_a_name_in_backticks_works_in_any_function(name, formula):
    table = pd.DataFrame({name: TABLE["the day"], "plain": TABLE["the day"], "my_day": TABLE["age"]})
    quoted, plain = (Design(own, covariates_of(own, table)) for own in map(formula.format, (name, "plain")))
    np.testing.assert_allclose(quoted(table[4:5]), plain(table)[4:5])
    assert quoted.terms == [term.replace("plain", name) for term in plain.terms]


@pytest.mark.parametrize(
    "formula",
    [
        "I(`open`('x', 'w'))",
        "I(`my day`.T)",
        "I(`my day` + open('x'))",
        "I(`lambda`: 1)",
        "I('''`''' + '''`''')",
        """center(age, '"] + open("x") + ["')""",
    ],
)
def test_backticks_and_strings_carry_no_code(formula):
    with pytest.raises(ValueError, match="Cannot use the formula"):
        DMR(2, formula)


def test_a_covariate_far_outside_the_training_ones_is_named():
    counts = np.tile([[9, 1], [1, 9]], (10, 1))
    years = pd.DataFrame({"year": np.tile([-1.0, 1.0], 10)})
    result = fit(DMR(2, "year"), Corpus.from_counts(counts, metadata=years), SVI(3))
    new = Corpus.from_counts(counts[:1], metadata={"year": [2024]})
    with pytest.raises(ValueError, match="'year' is 2024 for document 0, far outside.* 0 ± 1"):
        result.transform(new)
    assert result.transform(new.with_metadata({"year": [4]})).sum() == pytest.approx(1)
    again = fit(DMR(2, "year"), Corpus.from_counts(counts, metadata=years + 2020), SVI(3))
    assert again.transform(new).sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("bad", "advice", "mended"),
    [
        ({"x": ["01/02/2024", "03/04/2024"]}, "Write dates as 2024-12-31", {"x": ["2024-02-01", "2024-04-03"]}),
        ({"x": ["1,234", "2,345"]}, "decimal point", {"x": ["1.234", "2.345"]}),
        ({"x": [1, 2, None]}, "Fill it in", {"x": [1, 2, 3]}),
        ({"x": [1, 2, None]}, "leave the document out", {"x": [1, 2]}),
        ({"X": [1, 2], " x": [3, 4]}, "Rename all but one", {"X": [1, 2], "y": [3, 4]}),
    ],
)
def test_a_refused_column_works_once_mended(bad, advice, mended):
    with pytest.raises(ValueError, match=advice):
        terms_of("x", pd.DataFrame(bad))
    assert terms_of("x", pd.DataFrame(mended)) == ["x"]


def test_the_advice_on_formulas_works():
    table = TABLE.rename(columns={"the day": "day"})
    with pytest.raises(ValueError, match="Write one like") as refusal:
        terms_of("party +", table)
    assert len(terms_of(str(refusal.value).split("'")[-2], table)) == 6
    with pytest.raises(ValueError, match="age.*extrapolation"):
        design("bs(age, df=4)")(TABLE.assign(age=10))
    clipped = design("bs(age, df=4, extrapolation='clip')")
    np.testing.assert_allclose(clipped(TABLE.assign(age=10)), clipped(TABLE.assign(age=9)))
