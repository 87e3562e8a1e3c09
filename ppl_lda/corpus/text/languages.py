"""The languages, by their ISO 639-1 codes: each one's way of writing, stemmer and stop words."""

from typing import Any

from ppl_lda.corpus.text.stopwords import ALSO_STOPWORDS, DEFAULT_STOPWORDS, NOT_STOPWORDS
from ppl_lda.corpus.text.tokenising import Writing
from ppl_lda.corpus.text.writing import WRITINGS

_NAMES = """
    af Afrikaans  ar Arabic  bg Bulgarian  bn Bengali  br Breton  ca Catalan  cs Czech  da Danish  de German  el Greek
    en English  eo Esperanto  es Spanish  et Estonian  eu Basque  fa Persian  fi Finnish  fr French  ga Irish
    gl Galician  gu Gujarati  ha Hausa  he Hebrew  hi Hindi  hr Croatian  hu Hungarian  hy Armenian  id Indonesian
    it Italian  ja Japanese  km Khmer  ko Korean  ku Kurdish  la Latin  lo Lao  lt Lithuanian  lv Latvian  mr Marathi
    ms Malay  my Burmese  nb Bokmål  ne Nepali  nl Dutch  nn Nynorsk  no Norwegian  pl Polish  pt Portuguese
    ro Romanian  ru Russian  sk Slovak  sl Slovenian  so Somali  sr Serbian  st Sesotho  sv Swedish  sw Swahili
    ta Tamil  th Thai  tl Tagalog  tr Turkish  uk Ukrainian  ur Urdu  vi Vietnamese  yi Yiddish  yo Yoruba
    zh Chinese  zu Zulu""".split()  # noqa: SIM905

LANGUAGES = dict(zip(_NAMES[::2], _NAMES[1::2], strict=True))

# Both libraries have one code for the two written forms of Norwegian.
_IN_LIBRARIES = {"nb": "no", "nn": "no"}
# Snowball's stemmer for Serbian serves Croatian too.
_STEMMERS = _IN_LIBRARIES | {"hr": "sr"}
_USUAL_WRITING = Writing()


def check_language(language: Any, stem: bool) -> None:
    if language is not None and not isinstance(language, str):
        raise TypeError(f"language must be an ISO 639-1 code, such as 'de', not {language!r}.")
    if language is not None and language not in LANGUAGES:
        plain = language.strip().lower().replace("_", "-").partition("-")[0]
        meant = [code for code, name in LANGUAGES.items() if plain in (code, name.lower())]
        remedy = f"For {LANGUAGES[meant[0]]}, pass {meant[0]!r}" if meant else f"The codes are {', '.join(LANGUAGES)}"
        raise ValueError(f"Unknown language {language!r}: language (--language) takes an ISO 639-1 code. {remedy}.")
    if stem:
        stemmer_of(language)


def writing_of(language: str | None) -> Writing:
    return WRITINGS.get(language or "", _USUAL_WRITING)


def stemmer_of(language: str | None) -> Any:
    """Snowball's; by default, for English. It is quick to make, and must not be shared among threads."""
    import Stemmer

    language = language or "en"
    try:
        return Stemmer.Stemmer(_STEMMERS.get(language, language), maxCacheSize=0)
    except KeyError:
        raise ValueError(
            f"There is no stemmer for the language {language!r} ({LANGUAGES[language]}). Leave out stem (--stem)."
        ) from None


def stopwords_of(language: str) -> frozenset[str]:
    """Empty if the language has no list. English and Chinese have the default one."""
    if language in ("en", "zh"):
        return DEFAULT_STOPWORDS
    import stopwordsiso

    listed = stopwordsiso.stopwords(_IN_LIBRARIES.get(language, language))
    listed = listed.union(ALSO_STOPWORDS.get(language, "").split()).difference(NOT_STOPWORDS.get(language, "").split())
    return frozenset(map(writing_of(language).fold, listed))
