"""Compare Earmark's token count with the prompt_tokens that a real server reports. Exits 1 if it is ever under.

Usage: python scripts/bench/tokens.py [--model local:135m] [FILE ...]
Each FILE adds a row, made of passages spread through it.
"""

import argparse
import base64
import json
import random
import string
import sys
import time
import uuid
from pathlib import Path
from pydoc_data.topics import topics

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage

from earmark.models.chat.choose import open_model
from earmark.text.tokens import REQUEST_OVERHEAD, count_message, count_text

WRITTEN = {
    "English chat": [
        "Hi",
        "ok thanks, I'll check tomorrow. Can you move my 3:30 with Siobhan to Friday?",
        "PLEASE STOP SENDING ME THESE EMAILS, I HAVE ASKED THREE TIMES ALREADY!!!",
        "Here’s the plan:\n\n1. **Book** the train (£42.50).\n2. Pack light — it’s only two nights.\n",
    ],
    "English prose": [
        "The harbour was quiet when she came down the hill, and the boats lay on the mud with their ropes slack.",
        "Whereupon the querulous mariner, his countenance besmirched with brine, harangued us interminably.",
    ],
    "English, technical": [
        "Metformin lowers hepatic gluconeogenesis; in nephropathy, lactic acidosis is a rare complication.",
        "The Kubernetes scheduler weighs affinity, taints and tolerations, while etcd stores the configuration.",
    ],
    "Chinese": [
        "你好",
        "我下周要去上海出差，请帮我订一家离地铁站近的酒店，预算每晚六百元。",
        "鬱鬱蔥蔥的臺灣山巒，饕餮與麒麟。",
    ],
    "Other scripts": [
        "来週の会議は火曜日に変更されました。",
        "내일 아침에 회의가 있습니다.",
        "Пожалуйста, напомни мне завтра позвонить врачу.",
        "أريد حجز طاولة لشخصين.",
        "मुझे कल सुबह याद दिलाना।",
        "Die Geschwindigkeitsbegrenzung gilt für Anhänger.",
    ],
    "Emoji": ["🎉🎉 well done 👍🏽", "👨‍👩‍👧‍👦 🇧🇷 🫠 ❤️"],
}


def passages(text: str, count: int) -> list[str]:
    sizes = (60, 200, 600)
    return [text[index * len(text) // count :][: sizes[index % len(sizes)]] for index in range(count)]


def samples(count: int) -> dict[str, list[str]]:
    """The written samples, and `count` more of each kind that can be drawn or generated."""
    chance = random.Random(0)

    def drawn(alphabet: str | list[str]) -> list[str]:
        return ["".join(chance.choices(alphabet, k=chance.randint(10, 120))) for _ in range(count)]

    orders = [{"id": str(uuid.UUID(int=chance.getrandbits(128))), "total": n * 1.25, "tags": ["é"]} for n in range(99)]
    return {
        **WRITTEN,
        "English manual": passages("".join(topics.values()), count),
        "Code": passages(Path(argparse.__file__).read_text(encoding="utf-8"), count),
        "JSON": passages(json.dumps(orders) + json.dumps(orders[:60], indent=2), count),
        "Digits": drawn(string.digits + " "),
        "Random letters": drawn(string.ascii_letters + "  "),
        "Made-up words": drawn([c + v for c in "bdfgklmnprstvz" for v in "aeiou"] + [" "] * 25),
        "Hex and base64": passages(
            chance.randbytes(600).hex() + base64.b64encode(chance.randbytes(900)).decode(), count
        ),
        "Whitespace": [f"a{run}b" for run in drawn("    \n\t\r")],
    }


def ratios(chat: BaseChatModel, texts: list[str]) -> list[float]:
    """Counted over reported tokens: for each text alone, then for the first few as a conversation."""
    turns = [(AIMessage if index % 2 else HumanMessage)(text) for index, text in enumerate(texts[:4])]
    requests: list[list[BaseMessage]] = [[HumanMessage(text)] for text in texts]
    requests.append([SystemMessage("Be brief."), *turns, HumanMessage("Go on.")])
    return [(REQUEST_OVERHEAD + sum(map(count_message, request))) / _reported(chat, request) for request in requests]


def _reported(chat: BaseChatModel, request: list[BaseMessage]) -> int:
    usage = chat.invoke(request, max_completion_tokens=1).usage_metadata
    if usage is None:
        sys.exit("This server reports no usage.")
    return usage["input_tokens"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--model", default="local:135m")
    parser.add_argument("--count", type=int, default=12, help="samples of each drawn kind")
    arguments = parser.parse_args()
    kinds = samples(arguments.count)
    kinds |= {path.name: passages(path.read_text(encoding="utf-8"), arguments.count) for path in arguments.files}

    for label, text in (("The first count", "Hi"), ("200 KB of English", "".join(topics.values())[:200_000])):
        start = time.process_time()
        count_text(text)
        print(f"{label}: {(time.process_time() - start) * 1000:.0f} ms of CPU")

    under = False
    with open_model(arguments.model) as model:
        print("| Text | Requests | Lowest | Highest |\n|---|---|---|---|")
        for kind, texts in kinds.items():
            found = ratios(model.chat, texts)
            under |= min(found) < 1
            print(f"| {kind} | {len(found)} | {min(found):.2f} | {max(found):.2f} |", flush=True)
    sys.exit(under)


if __name__ == "__main__":
    main()
