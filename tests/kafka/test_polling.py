from stream_app.kafka.polling import poll


def answering(*answers):
    remaining = iter(answers)

    async def ask():
        return next(remaining)

    return ask


async def test_the_first_accepted_answer_is_returned():
    assert await poll(answering(1, 2, 3), until=lambda answer: answer > 1, seconds=60, interval=0) == 2


async def test_the_last_answer_is_returned_when_time_runs_out():
    assert await poll(answering(1, 2), until=lambda answer: answer > 1, seconds=0) == 1
