import json
import sys

import pandas as pd
import pytest
import stopwordsiso

from ppl_lda import Corpus
from ppl_lda.corpus import DEFAULT_STOPWORDS, Pipeline, align
from ppl_lda.corpus.text import writing
from ppl_lda.corpus.text.languages import LANGUAGES, stopwords_of

WITHOUT_STOPWORDS = {"km", "lo", "my", "ne", "sr", "ta", "yi"}


def saved(pipeline):
    return Pipeline.from_json(json.loads(json.dumps(pipeline.to_json())))


@pytest.mark.parametrize(
    ("language", "text", "words"),
    [
        ("de", "Die Not der Menschen war groß, daß die Straße brannte.", "not menschen strasse brannte"),
        ("fr", "L’économie qu'il décrit jusqu'à aujourd'hui, c'est l'État.", "économie décrit état"),
        ("it", "Nell'acqua dell'isola c'è un'anguilla, senz'altro.", "acqua isola anguilla"),
        ("es", "El empleo y el trabajo de los niños", "empleo trabajo niños"),
        ("ca", "L'escola i el col·legi", "escola collegi"),
        ("ro", "Ţara şi țara", "țara țara"),
        ("ru", "Война и мир, но это не работа", "война мир работа"),
        ("uk", "Це не об’єкт, а м'ясо", "обʼєкт мʼясо"),
        ("tr", "ILIK ve ılık IRMAK İstanbul'da, I\u0307zmir’in", "ılık ılık ırmak istanbul izmir"),
        ("ar", "الكِتَابُ في المدرســـة إلى الكتاب", "الكتاب المدرسة الكتاب"),
        ("fa", "كتاب و کتاب", "کتاب کتاب"),
        ("ur", "پاکستان کی معیشت میں ہے", "پاکستان معیشت"),
        ("he", 'שָׁלוֹם של צה"ל', "שלום צהל"),
        ("hi", "भारत की अर्थव्यवस्था और किसानों के लिए।", "भारत अर्थव्यवस्था किसानों"),
        (
            "ja",
            "銀行は金利を引き上げました。猫とｺﾝﾋﾟｭｰﾀｰについてiPhoneで",
            "銀行 金利 引き上げ 猫 コンピューター iphone",
        ),
        ("th", "ธนาคารและเด็กๆ ทำงานที่โรงเรียน น้ำ", "ธนาคาร เด็ก ทำงาน โรงเรียน น้ำ"),
        ("zh", "我们喜欢机器学习 and cats", "喜欢 机器 学习 cats"),
        ("en", "The computer research of the world", "computer research world"),
        ("nb", "Jeg og fisken", "fisken"),
        (
            "ko",
            "은행이 금리를 올렸다. 고양이 고양이가 돈을 벌고 있다 비정규직은",
            "은행 금리 올리다 고양이 고양이 돈 벌다 비정규직",
        ),
    ],
)
@pytest.mark.filterwarnings("error")
def test_a_language_s_words(language, text, words):
    corpus = Corpus.from_texts([text], language=language)
    assert corpus.vocabulary == tuple(sorted(set(words.split())))
    assert saved(corpus.pipeline) == corpus.pipeline and saved(corpus.pipeline).tokens(text) == words.split()
    assert Corpus.from_texts([text], language=language, phrases=True).pipeline.tokens(text) == words.split()


def test_the_languages_are_those_of_the_libraries():
    assert stopwordsiso.langs() <= LANGUAGES.keys()
    assert {language for language in LANGUAGES if not stopwords_of(language)} == WITHOUT_STOPWORDS


def test_a_language_with_no_stop_words_says_so_and_is_still_cut():
    with pytest.warns(UserWarning, match=r"no list of stop words.*'km' \(Khmer\).*stopwords="):
        assert len(Corpus.from_texts(["ធនាគារជាតិបានដំឡើងអត្រាការប្រាក់"], language="km").vocabulary) == 5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"language": "xx"}, "Unknown language 'xx'.*de, el, en"),
        ({"language": "German"}, "For German, pass 'de'"),
        ({"language": "pt_BR"}, "For Portuguese, pass 'pt'"),
        ({"language": ""}, "Unknown language ''"),
        ({"language": ["de"]}, "ISO 639-1"),
        ({"language": "ja", "stem": True}, r"no stemmer.*'ja' \(Japanese\)"),
        ({"language": "de", "text_rules": 1}, "need text rules 2"),
        ({"stem": "german"}, "stem must be True or False"),
        ({"phrases": ["new york"]}, "phrases must be True or False"),
        ({"extra_stopwords": [3]}, "extra_stopwords must hold strings"),
    ],
)
def test_a_mistake_is_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Corpus.from_texts(["cats purr"], **options)


def test_a_missing_word_breaker_names_its_extra(monkeypatch):
    writing._icu.cache_clear()
    monkeypatch.setitem(sys.modules, "icu4py.breakers", None)
    with pytest.raises(ImportError, match="'languages' extra"):
        Corpus.from_texts(["銀行は金利を"], language="ja")


@pytest.mark.parametrize("option", [{"language": "de"}, {"stem": True}, {"phrases": True}])
def test_counts_refuse_what_needs_text(read_file, option):
    with pytest.raises(ValueError, match=rf"holds counts.*--{next(iter(option))}"):
        read_file("a.ldac", "1 0:2\n", vocabulary=["cats"], **option)


def test_extra_stop_words_join_the_list_in_force(read_file):
    text = "The Bank of New York said die Katze"

    def words(**options):
        return " ".join(read_file("a.txt", text, extra_stopwords=["SAID", "New York"], **options).vocabulary)

    assert words() == "bank die katze"
    assert words(stopwords=["bank"]) == "die katze of the"
    assert words(language="de") == "bank katze of the"
    assert Corpus.from_texts([text], extra_stopwords=["said"]).pipeline.stopwords == DEFAULT_STOPWORDS | {"said"}
    assert Corpus.from_tokens([["The", "Said"]], extra_stopwords=["said"]).vocabulary == ("The",)
    counts = read_file("a.ldac", "2 0:2 1:1\n", vocabulary=["the", "said"], extra_stopwords=["said"])
    assert counts.vocabulary == ("the",)


def test_tokens_and_a_tokenizer_get_a_language_s_stop_words():
    assert Corpus.from_tokens([["Celui-ci", "Chat", "le"]], language="fr").vocabulary == ("Chat",)
    assert Corpus.from_texts(["Celui-ci Chat le"], language="fr", tokenizer=str.split).vocabulary == ("Chat",)


def test_a_change_in_the_library_s_list_changes_no_saved_pipeline(monkeypatch):
    corpus = Corpus.from_texts(["die Katze"], language="de")
    monkeypatch.setattr(stopwordsiso, "stopwords", lambda language: {"katze"})
    assert Corpus.from_texts(["die Katze"], language="de").vocabulary == ("die",)
    aligned, n_unknown = align(["die Katze"], corpus.vocabulary, saved(corpus.pipeline))
    assert (aligned.n_tokens, n_unknown) == (1, 0)


def test_a_language_s_own_full_stop_ends_a_sentence():
    text = "किसान खेत। बाजार अनाज।"
    assert len(Corpus.from_texts([text], language="hi", segments="sentences").segments) == 2
    assert len(Corpus.from_texts([text], segments="sentences").segments) == 1


def test_each_field_has_its_language():
    texts = {"en": ["the wars die"], "de": ["die Katzen, the Katze, Katzen"], "tags": [["Wars", "War", "the"]]}
    fields = {"en": {}, "de": {"language": "de"}, "tags": {"pretokenized": True}}
    corpus = Corpus.from_texts(texts, fields=fields, language="en", stem=True)
    assert corpus.vocabulary == ("en:die", "en:wars", "de:katzen", "de:the", "tags:War", "tags:Wars", "tags:the")
    aligned, _ = align({"en": ["warring"], "de": ["Katze"]}, corpus.vocabulary, saved(corpus.pipeline))
    assert aligned.counts.toarray().tolist() == [[0, 1, 1, 0, 0, 0, 0]]


@pytest.mark.parametrize("entry", ["said, mr", '"1","said"', "said\t31", "compan*", "a b c d e f", "说，表示"])
def test_an_extra_stop_word_that_is_a_list_or_a_pattern_gets_a_warning(entry):
    with pytest.warns(UserWarning, match="on a line of its own"):
        Corpus.from_texts(["said the company"], extra_stopwords=[entry])


@pytest.mark.filterwarnings("error")
def test_an_extra_stop_word_may_be_a_name_or_have_punctuation():
    extra = ["said,", '"company"', "United States of America"]
    text = "said the company in the United States of America today"
    assert Corpus.from_texts([text], extra_stopwords=extra).vocabulary == ("today",)


def test_a_table_of_extra_stop_words_is_refused():
    with pytest.raises(TypeError, match="column of words"):
        Corpus.from_texts(["said the company"], extra_stopwords=pd.DataFrame({"word": ["said"]}))
