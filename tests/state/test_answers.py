import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from asktwice.state.answers import compare, declines, guess
from benchmarks.rules_and_plans import consistency_pairs, measure


def pairs(text):
    return [tuple(pair.strip().split(" ~ ")) for line in text.strip().splitlines() for pair in line.split(" | ")]


SAME = pairs("""
    The Beatles ~ beatles. | Gödel ~ Godel | U.S.A. ~ USA | J. K. Rowling ~ j k rowling | St. Louis ~ Saint Louis
    1959-08-21 ~ August 21st, 1959 | 21 Aug 1959 ~ 8/21/1959 | March 30, 1971 ~ 1971-03-30 | in 1990 ~ 1990
    ten ~ 10 | twenty-one ~ 21 | two hundred and five ~ 205 | 3.5 million ~ 3,500,000 | $2M ~ 2 million dollars
    1.80 m ~ 180 cm | 5 km ~ 5 kilometres | 6'0" ~ 72 inches | 55 years old ~ 55 | 8,848 m ~ 8,849 m | 44 BC ~ 44 BCE
    Yes ~ true | No. ~ No, he did not. | red; blue ~ Blue and red | 東京 ~ 東京。 | Answer: Oslo ~ Oslo explanation: so
""")
DIFFERENT = pairs("""
    1257 ~ 1275 | 1959-08-21 ~ 1959-08-22 | -5 ~ 5 | Yes ~ No | 2 ~ 3 | 44 BC ~ AD 44 | 5 km ~ 5 miles
    I don't know ~ Oslo | Unknown ~ Oslo | 1990 ~ It opened on 4 May 1985. | 12 ~ She won 30 medals.
""")
OPEN_BUT_LIKELY = pairs("""
    1959-08-21 ~ 1959 | NYC ~ New York City | Einstein ~ Albert Einstein | Oslo ~ Oslo, Norway | 100 km ~ 61 miles
    John F. Kennedy ~ John Fitzgerald Kennedy | 42 ~ He is 42 years old. | Ada; Bo ~ Ada | 1963-02-11 ~ 11-Feb-63
""")
NEVER_SAME = pairs("""
    C ~ C++ | C ~ C# | Henry VII ~ Henry VIII | 1989-11-24 ~ 11 | 東京 ~ 京都 | Paris ~ not Paris | 007 ~ 7
    Virginia ~ West Virginia | Rocky ~ Rocky II | Austria ~ Australia | A+ ~ A- | 40 ~ 41 | 3-1 ~ 1-3 | 1.5 ~ 15
    Unknown ~ Unknown | I don't know ~ I don't know | $5 ~ €5 | 44 BC ~ 44 | か ~ が | कल ~ काल
    ... ~ !!! | 21st ~ 22nd
    Apollo 11 ~ Apollo 12 | 1990 ~ before 1990 | 3.10 ~ 3.1 | Vitamin A ~ Vitamin C | -$5 ~ $5 | 10² ~ 102 | 5 ~ not 5
    North Korea ~ South Korea | 3 million ~ 3 billion | 03/04/2020 ~ 04/03/2020 | 5 cats ~ 5 dogs | 90210 ~ 90211
""")
NEVER_DIFFERENT = pairs("""
    United Kingdom ~ England | Mark Twain ~ Samuel Clemens | None ~ 0 | 100 °C ~ 212 °F | 0.5 ~ 50% | 1.8 m ~ 180
    25 December ~ Christmas Day | 1995 ~ between 1990 and 2000 | 3.5 ~ 3.5 million | 03/04/2020 ~ 3 April 2020
    1/2 ~ 0.5 | 1984 ~ nineteen eighty-four | 90 minutes ~ 1 hour 30 minutes | 1500 ~ 1 500 | 2.5 ~ 2,5 | 5000 ~ 5k
    2.5 ~ two and a half | 500000 ~ half a million | 12 ~ a dozen
""")


@pytest.mark.parametrize(("a", "b"), SAME)
def test_spellings_of_one_answer_are_the_same(a, b):
    assert compare(a, b) is compare(b, a) is True


@pytest.mark.parametrize(("a", "b"), DIFFERENT)
def test_conflicting_answers_are_different(a, b):
    assert compare(a, b) is compare(b, a) is False


@pytest.mark.parametrize(("a", "b"), OPEN_BUT_LIKELY)
def test_a_likely_match_goes_to_a_model_or_is_guessed_the_same(a, b):
    assert compare(a, b) is None
    assert guess(a, b)


@pytest.mark.parametrize(("a", "b"), NEVER_SAME)
def test_lookalikes_are_not_even_guessed_the_same(a, b):
    assert not guess(a, b)


@pytest.mark.parametrize(("a", "b"), NEVER_DIFFERENT)
def test_what_may_be_an_alias_is_never_ruled_different(a, b):
    assert compare(a, b) is not False


def test_the_question_says_whether_order_and_tolerance_apply():
    assert compare("Ada; Bo", "Bo; Ada", "Name them in order of birth.") is False
    assert compare("120,000", "120,500", "How many people live there?") is True
    assert compare("120000", "120500", "What is its postal code?") is False
    assert compare("102", "103", "What is the atomic number of lawrencium?") is False
    assert compare("370", "371", "What is the flight number of the lost plane?") is False
    assert compare("102", "103", "What is the number of its floors?") is None


def test_empty_and_oversized_answers_are_never_the_same():
    assert not guess("", "")
    assert compare("a" * 20_001, "a" * 20_001) is None


@pytest.mark.parametrize(
    "answer",
    [
        "I don’t know.",
        "I Don't Know",
        "I don't know who directed it.",
        "I'm sorry, but I can't help with that.",
        "Cannot be determined",
        "It cannot be determined from the question.",
        "No information available.",
        "Insufficient information",
        "I do not have access to real-time data.",
        "Not provided (no date is given)",
        "I'm not sure.",
        "The answer is not known.",
    ],
)
def test_a_refusal_declines(answer):
    assert declines(answer) is True


@pytest.mark.parametrize("answer", ["Unknown", "None.", "N/A", "Nobody", "Unknown (traditional)"])
def test_a_bare_word_may_be_an_answer(answer):
    assert declines(answer) is None


@pytest.mark.parametrize(
    "answer",
    [
        "I Don't Know How She Does It",
        "Unknown Pleasures",
        "No Country for Old Men",
        "I Can't Help Myself",
        "Can't Help Falling in Love",
        "No",
        "I'm not sure, but I think it is Oslo.",
    ],
)
def test_titles_and_hedged_answers_do_not_decline(answer):
    assert declines(answer) is False


FRAGMENTS = "1|0|1959|-|.|,|; | |may |no|yes|m|km|$|%|ten|million|(|)|the |Oslo|not |unknown|bc|'|/|²|٣"
ANSWERS = st.text(max_size=20) | st.lists(st.sampled_from(FRAGMENTS.split("|")), max_size=6).map("".join)


@settings(derandomize=True, deadline=None, max_examples=600)
@given(ANSWERS, ANSWERS, st.sampled_from(["", "How many?", "In what order?", "When?"]))
def test_verdicts_are_symmetric_and_a_guess_follows_the_rules(a, b, question):
    verdict = compare(a, b, question)
    assert verdict is compare(b, a, question)
    assert guess(a, b, question) is guess(b, a, question)
    assert verdict in (None, guess(a, b, question))


@pytest.mark.parametrize("with_question", [True, False])
def test_rules_decide_half_of_the_released_pairs_as_the_judge_did(release, with_question):
    figures = measure(list(consistency_pairs(release)), with_question)
    assert figures.decided >= 0.5
    assert figures.agreed >= 0.99
