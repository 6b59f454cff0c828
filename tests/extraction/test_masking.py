import pytest

from featloom.tools.errors import InputError
from featloom.tools.extraction.sizes import GAP
from featloom.tools.llm.tokens import count_tokens
from featloom.tools.masking import TextView, mask
from featloom.tools.settings import Settings

PRIVATE = {
    "[email]": [
        "jane.doe+shop@example.co.uk", "o'brien@example.ie", "jürgen@müller.de", "jane%40example.com",
        "jane [at] example [dot] com",
    ],
    "[ip]": ["192.168.10.4", "8.8.8.8", "2001:db8:85a3::8a2e:370:7334", "fe80::1ff:fe23:4567:890a", "fe80::1"],
    "[number]": [
        "(415) 555-0132", "415-555-0132", "415.555.0132", "4155550132", "1-800-555-0000", "555-0132",
        "+1 415 555 0132", "+44 20 7946 0958", "+44 (0)20 7946 0958", "020 7946 0958", "07700 900123",
        "06 12 34 56 78", "01.23.45.67.89", "030/12345678", "+91 98765 43210", "612 345 678", "138 0013 8000",
        "０３-１２３４-５６７８", "415\u2011555\u20110132", "415 - 555 - 0132", "090-1234-5678",
        "32 12 34 56", "96524278", "6123 4567", "2212-3456", "08-12 34 56", "410 1234", "6 12 34 56 78", "(022) 12345",
        "4111 1111 1111 1111", "4111-1111-1111-1111", "4000000000000000", "378282246310005", "6011000990139424",
        "3782 822463 10005", "123-45-6789", "123 45 6789", "123456789", "123.456.789-09",
        "DE89 3704 0044 0532 0130 00", "GB29NWBK60161331926819", "GB29 NWBK 6016 1331 9268 19",
        "QQ 12 34 56 C", "QQ123456C", "X1234567", "12345678Z", "ABCDE1234F", "RSSMRA85T10A562S", "00:1a:2b:3c:4d:5e",
        "020715A5108",
    ],
}  # fmt: skip
ORDINARY = [
    "It cost $1,299.99, down from $1500-2000.", "1.250.000,00 € or 2 500 000 000", "We raised $123456789 in all",
    "From 1999-2004, and in 2019 2020 2021", "On 2020-01-15 10:30:00 and 12/05/2019 3 times", "15.01.2020 - 20.01.2020",
    "Pi is 3.14159265358", "sizes 10 12 14 16 18", "1 2 3 4 5 6 7 8 9 10", "5'4\" 125 lbs 34-26-36", "pages 500-1000",
    "Python 3.11.7 on 1920x1080", "x[1::2] and y[10::20] in std::vector", "1,400,000,000 or 1400000000 people",
    "3 @ 4.50 each, ask @someone", "zip 94110, order of 250000", "my phone is 2019-2020 vintage", "10000-20000 miles",
    "RTX4090 and SN850X", "40.7128 -74.0060", "in 2019 we sold 1500 more than 2018", "12/05/2019-14/05/2019",
    "Update (12/18/2004)", "I am 33-25-37.5", "away 12/12-1/12", "1.250.000 or 2500000 views",
]  # fmt: skip


@pytest.mark.parametrize(("placeholder", "detail"), [(key, each) for key in PRIVATE for each in PRIVATE[key]])
def test_a_personal_detail_is_masked_whole_wherever_it_stands(placeholder, detail):
    for frame in (
        "{}",
        "Use {} today.",
        "Mine: {}.",
        "Paid $5, {}, on 2020-01-15",
        "请联系{}谢谢",
        "<b>{}</b>\n2 days",
    ):
        assert mask(frame.format(detail)) == frame.format(placeholder)


@pytest.mark.parametrize("lead", ["passport no. ", "Account number: ", "my ID is ", "tel "])
@pytest.mark.parametrize("number", ["123456", "C01X00T478", "22 33 44"])
def test_a_short_number_is_masked_when_the_text_says_what_it_is(lead, number):
    assert mask(f"{lead}{number} ok") == f"{lead}[number] ok"


@pytest.mark.parametrize("before", ["$20 ", "2020-01-15 ", "10:30 ", "2019 ", "415-555-0199 ", "10.0.0.1 "])
@pytest.mark.parametrize("detail", ["415 555 0132", "415-555-0132", "4111 1111 1111 0132"])
def test_an_ordinary_number_does_not_shelter_the_detail_after_it(before, detail):
    assert "0132" not in mask(before + detail)


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_numbers_prices_years_and_dates_survive(text):
    assert mask(text) == text


def test_a_long_text_keeps_its_start_and_end_and_is_masked_before_it_is_cut():
    view = TextView(Settings(max_text_chars=100))
    for padding in range(50, 75):
        shown = view("S" * padding + " 4111 1111 1111 1111 " + "m" * 500 + " the end")
        assert len(shown) <= 100 and GAP in shown and shown.startswith("S" * 50) and shown.endswith("the end")
        assert "41" not in shown
    assert view.cut_share(["short", "x" * 101, "x" * 100, ""]) == 0.25


def test_a_text_is_cut_to_fit_a_small_context():
    assert count_tokens(TextView(Settings(context_tokens=1024))("漢字" * 900)) <= 1024 // 3


def test_a_users_masker_runs_as_well_as_ours_and_even_when_ours_is_off():
    def names(text):
        return text.replace("Ada", "[name]")

    assert TextView(Settings(), names)("Ada, ada@example.com") == "[name], [email]"
    assert TextView(Settings(mask=False), names)("Ada, ada@example.com") == "[name], ada@example.com"
    with pytest.raises(InputError, match="masker must return"):
        TextView(Settings(), lambda text: None)("Ada")
