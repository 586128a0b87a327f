"""Which searches find a title, both in the catalog and in memory."""

import pytest

from stream_app.triage.filters import Filters
from tests.support.catalogs import ids_of, indexed, message_of
from tests.support.routed import routed

# Each title, with searches that find it and searches that do not.
TITLES = {
    "La santé à Montréal": (["MONTREAL sante", "MONTRÉ* san*", "m*"], ["montre", "real*", "sante laval*"]),
    "La sante\u0301 a\u0300 Tromsø": (["santé tromso"], []),
    "COVID-19 in <i>Salmo</i>&nbsp;salar": (["salar salmo covid 19", "covid-1*"], ["i", "cov-19*"]),
    "Salmon runs?": (["salmon*", "sal**", '"sal*"', "*salmon"], ["salmon trout", "salmo", "?", "*", "sal *"]),
    "The p*q rule*": (["p*q rule"], ["p*q r*rule"]),
    "हिन्दी भाषा": (["भाषा", "ह*"], ["ह"]),
    "Nylon™ and Velcro®, by Rent℠ ©\ufe0fAcme": (["nylon velcro rent acme", "velcro™"], ["nylontm", "tm"]),
    "Kevlar<sup>TM</sup> in Yukon&lt;SUP&gt;1&lt;/SUP&gt;": (["kevlar yukon"], ["sup"]),
    "“Nunavut”¹², Yukonᵃ, Alberta① and Ontario†": (["nunavut yukon alberta ontario"], ["1 2"]),
    "CO₂ and ¹⁴C ﬂux per km² at 5℃ in well №7": (["co2 14c flux km2", "CO₂ km²", "5 c 7"], ["co"]),
    "Ca<sup>2+</sup> and H<sub>2</sub>O at 10<sup>3</sup> Pa": (["ca2 h2o", "Ca²⁺", "10"], ["103"]),
    "Queen’s co\xadoperation": (["queen's cooperation", "queens", "queen", "queen`s", "queen'*"], ["que"]),
    "Parkinsons disease": (["parkinson's", "parkinson’s dis*"], ["parkinson"]),
    "L'église d'aujourd'hui": (["l’eglise", "eglise", "leglise", "aujourd'hui", "aujourdhui", "l'ég*"], []),
    "Crohn's² 2³ ways": (["crohns", "crohn", "2 3"], ["23"]),
    "L' hiver": (["l'hiver"], []),
    "O'Neill's Hawaiʻi and the Qurʾan": (["oneills hawaii quran", "o'neill", "oneill"], []),
    "Wet'suwet'en 'land' claims": (["wetsuweten", "wet’suwet’en land"], ["landclaims"]),
    "加拿大的研究": (["研究", "究", "研究 加拿大", "加拿大的研究*"], ["究研", "大加拿"]),
    "カナダ・ケベックのDNA": (["カナダ dna", "ｶﾅﾀﾞ", "ケベック"], ["カナタ", "ダナカ"]),
    "2020년 캐나다의 간호사를": (["캐나다", "간호사 2020", "간호", "캐나다의"], ["다나캐", "가", "캐나다를"]),
    "การวิจัยในแคนาดา": (["วิจัย", "แคนาดา การ", "ใน"], ["นาดี", "ดานา", "การใน"]),
    "ການສຶກສາໃນລາວ": (["ສຶກສາ", "ລາວ"], ["ວາລ"]),
    "ការ\u200bអប់រំ\u200bកម្ពុជា": (["ការអប់រំ", "កម្ពុជា"], ["ជាការ"]),
    "မြန်မာနိုင်ငံပညာရေး": (["ပညာ", "မြန်မာ"], ["မာမြန်"]),
    "Sea\u200bice": (["ice sea"], ["seaice"]),
}
WORKS = {title: routed(f"W{number}", title=title) for number, title in enumerate(TITLES, 1)}


@pytest.fixture(scope="module")
def snapshot():
    with indexed([*map(message_of, WORKS.values())]) as found:
        yield found


@pytest.mark.parametrize("title", TITLES)
def test_a_title_is_found_by_its_words_as_people_type_them(snapshot, title):
    work = WORKS[title]
    finding, missing = TITLES[title]
    searches = [title, *finding, *missing]
    in_memory = [each for each in searches if Filters(search=[each]).admit(work.fields, work.fields.triage)]
    in_catalog = [each for each in searches if work.id in ids_of(snapshot, search=[each])]
    assert in_memory == in_catalog == [title, *finding]
