"""A PDF is counted by its pages."""

import base64
import io

from langchain_core.messages import HumanMessage
from pypdf import PdfWriter

from earmark import Budget
from earmark.text.tokens import count_message
from providers import Anthropic, OpenAI
from providers.turns import both, on, say


def pdf(pages):
    writer, file = PdfWriter(), io.BytesIO()
    for _ in range(pages):
        writer.add_blank_page(595, 842)
    writer.write(file)
    return file.getvalue()


def attached(content):
    block = {"type": "file", "base64": base64.b64encode(content).decode(), "mime_type": "application/pdf"}
    return [{"type": "text", "text": "Look at this."}, block | {"filename": "a.pdf"}]


@both
@on(Anthropic, OpenAI)
def test_a_pdf_is_sent_only_if_its_pages_fit(server, memory, build):
    graph = build(server.client(), memory, budget=Budget(tokens=20_000))
    short, _ = say(graph, attached(pdf(3)), thread="short"), say(graph, attached(pdf(40)), thread="long")
    assert 9000 < short["receipt"]["tokens"]["window"] < 9500
    assert [len(request.of("file")) for request in server.requests] == [1, 0]
    assert "1 attachments left out" in str(server.requests[1].body)


def test_pages_are_counted_in_each_providers_form():
    data = base64.b64encode(pdf(5)).decode()
    blocks = [
        {"type": "file", "file": {"filename": "a.pdf", "file_data": f"data:application/pdf;base64,{data}"}},
        {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": data}},
        {"document": {"format": "pdf", "name": "a", "source": {"bytes": pdf(5)}}},
        {"type": "media", "mime_type": "application/pdf", "data": data},
        {"type": "file", "base64": data[:201], "mime_type": "application/pdf"},
        {"type": "file", "url": "https://files.example/a.pdf"},
    ]
    assert [round(count_message(HumanMessage([block])), -2) for block in blocks] == [15_000] * 4 + [3000, 1600]
