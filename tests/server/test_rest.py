"""The REST API, as a client in another language would use it."""

import json

import pytest


def said(*texts):
    return {"messages": [{"role": "user", "content": text, "id": f"m{index}"} for index, text in enumerate(texts)]}


def test_messages_are_stored_once_recalled_and_forgotten(served):
    ana, body = served.caller(), said("The ferry to Quixbarrow leaves at noon.", "pref: format=table")
    assert ana.post("/threads/trips/june/messages", json=body).json() == {"added": 2}
    assert ana.post("/threads/trips/june/messages", json=body).json() == {"added": 0}
    assert [each["id"] for each in ana.get("/threads").json()["data"]] == ["trips/june"]
    assert ana.get("/threads/trips/june").json()["messages"] == 2
    assert ana.get("/threads/trips/june/receipts").json()["total"] == 0
    assert ana.get("/preferences").json()["format"]["value"] == "table"
    assert "at noon" in ana.post("/recall", json={"query": "Quixbarrow"}).json()["data"][0]["text"]
    assert "at noon" in ana.post("/context", json={"text": "When is the Quixbarrow ferry?"}).json()["context"]
    assert ana.get("/learning").json()["learner"]

    assert ana.post("/forget", json={"text": "quixbarrow", "dry_run": True}).json()["matches"]
    assert "Quixbarrow" in ana.get("/export").text
    assert ana.post("/forget", json={"text": "quixbarrow"}).json()["counts"]["messages"] == 1
    first = ana.get("/threads/trips/june/messages").json()["data"][0]
    assert (first["role"], first["content"]) == ("user", "The ferry to [forgotten] leaves at noon.")
    assert ana.post("/erase").json()["counts"]["threads"] == 1
    assert ana.get("/threads").json() == {"data": [], "total": 0, "next_offset": None}


def test_facts_pages_totals_and_paging(served):
    ana = served.caller()
    for day in (1, 2, 3):
        lunch = {"text": f"Lunch {day}", "kind": "amount", "about": "lunch", "amount": "0.10", "unit": "EUR"}
        last = ana.post("/facts", json=lunch | {"date": f"2026-03-0{day}"}).json()
    assert ana.get("/pages").json()["data"] == [{"name": "lunch", "count": 3}]
    assert ana.get("/totals", params={"about": "lunch", "since": "2026-03-02"}).json() == {"EUR": "0.20"}
    first, second = (ana.get("/facts", params={"limit": 2, "offset": offset}).json() for offset in (0, 2))
    assert [each["text"] for each in first["data"] + second["data"]] == ["Lunch 1", "Lunch 2", "Lunch 3"]
    assert (first["total"], first["next_offset"], second["next_offset"]) == (3, 2, None)
    assert ana.post(f"/facts/{last['id']}/end", json={"reason": "wrong"}).json()["ended"] == "wrong"
    assert ana.get("/history", params={"key": last["id"]}).json()["data"][0]["text"] == "Lunch 3"
    assert ana.delete(f"/facts/{first['data'][0]['id']}").status_code == 204
    assert ana.get("/facts").json()["total"] == 1

    assert ana.put("/preferences/max_words", json={"value": 50}, params={"project": "work"}).json()["value"] == 50
    assert ana.get("/preferences").json() == {}
    assert ana.delete("/preferences/max_words", params={"project": "work"}).status_code == 204


@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
def test_bad_input_gets_an_error_that_names_it(served):
    ana = served.caller(**{"Content-Type": "application/json"})
    nested = json.dumps(said([{"type": "text", "text": "x", "more": "@"}])).replace('"@"', "[" * 70 + "]" * 70)
    for path, body, status, words in [
        ("/facts", "{", 400, "JSON"),
        ("/facts", '{"text": "x", "abuot": "y"}', 400, "abuot"),
        ("/forget", '{"text": "x"}', 400, "3 to"),
        ("/threads/t/messages", '{"messages": [{"role": "robot"}]}', 400, "messages.0.role"),
        ("/threads/t/messages", nested, 400, "64 levels"),
        ("/threads/t/messages", "[" * 100_000, 400, "parsing"),
        ("/threads/t/messages", b" " * (32 * 2**20 + 1), 413, "32 MB"),
        ("/threads/t/messages", (b" " * 2**20 for _ in range(33)), 413, "32 MB"),
        ("/threads/t/undo", "", 404, "no thread"),
    ]:
        answer = ana.post(path, content=body)
        assert (answer.status_code, words in answer.json()["error"]["message"]) == (status, True), answer.text
    assert served.memory.users() == []
