"""Made-up chats in other products' formats. Speakers alternate, and the user begins."""

import io
import json
import zipfile

from earmark.text.messages import text_of

START = 1_700_000_000


def node(parent, role, text, after=None, **fields):
    message = {"author": {"role": role}, "create_time": None if after is None else START + after}
    return {"parent": parent, "message": message | {"content": {"content_type": "text", "parts": [text]}} | fields}


def chatgpt(*said, **fields):
    mapping, last = {"root": {"parent": None, "message": None}}, "root"
    for index, text in enumerate(said):
        mapping[f"m{index}"], last = node(last, ("user", "assistant")[index % 2], text, index), f"m{index}"
    return {"id": "c", "title": "Birds", "create_time": START, "current_node": last, "mapping": mapping} | fields


def claude(*said, **fields):
    messages = [
        {"uuid": f"m{index}", "sender": ("human", "assistant")[index % 2], "text": text, "content": []}
        for index, text in enumerate(said)
    ]
    return {"uuid": "c", "name": "Notes", "created_at": "2024-03-01T10:00:00Z", "chat_messages": messages} | fields


def plain(*said):
    return [{"role": ("user", "assistant")[index % 2], "content": text} for index, text in enumerate(said)]


def saved(path, value):
    path.write_text(json.dumps(value, indent=1), encoding="utf-8")
    return path


def zipped(members):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


def texts(user):
    return {thread.name: [text_of(each) for each in user.transcript(thread.id)] for thread in user.threads()}
