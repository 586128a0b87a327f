from stream_app.triage.wording import question_title, quoted_question


def test_a_team_s_question_keeps_its_name_even_if_that_is_one_of_our_codes():
    assert [question_title(name) for name in ("status", "single", "sts")] == [
        "Status",
        "Single",
        "Science and technology studies",
    ]
    assert [quoted_question(name) for name in ("lang", "open_data", "study_design")] == [
        "lang",
        "“open data”",
        "study design",
    ]
