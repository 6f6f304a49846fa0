"""The real server on a loopback port, in an OS thread. A scripted stand-in plays the model, behind its real client."""

import socket
import threading
from contextlib import contextmanager

import httpx
import openai
import pytest
import uvicorn
from langchain_openai import ChatOpenAI

from earmark.memory import database_of
from earmark.models.chat.choose import ChosenModel
from earmark.stores.server import keys
from earmark.web.api.app import server_app
from openai_server import OpenAIServer


class Chat:
    """A front end's chat: it keeps the history, and sends all of it each time."""

    def __init__(self, client, options):
        self.client, self.options, self.history = client, options, []

    def say(self, content, **options):
        self.history.append({"role": "user", "content": content})
        return self.send(**options)

    def send(self, **options):
        options = {"model": "earmark", "messages": self.history} | self.options | options
        if options.pop("stream", False):
            with self.client.chat.completions.stream(**options) as stream:
                self.last = stream.get_final_completion()
        else:
            self.last = self.client.chat.completions.create(**options)
        message = self.last.choices[0].message
        self.history.append(message.model_dump(include={"role", "content", "tool_calls"}, exclude_none=True))
        return message.content

    def back(self, count):
        self.history = self.history[:-count]
        return self


class Served:
    def __init__(self, memory, app, url):
        self.memory, self.app, self.url = memory, app, url
        self.http = httpx.Client(base_url=url, trust_env=False, verify=False)

    def key(self, user):
        with database_of(self.memory).backend.write("") as sql:
            return keys.add(sql, user, "", 0)

    def client(self, user="ana", **headers):
        http = openai.DefaultHttpxClient(trust_env=False, verify=False)
        return openai.OpenAI(
            base_url=f"{self.url}/v1", api_key=self.key(user), default_headers=headers, http_client=http
        )

    def chat(self, chat_id=None, user="ana", **options):
        return Chat(self.client(user, **({"X-Earmark-Chat": chat_id} if chat_id else {})), options)

    def stored(self, user="ana"):
        """The texts of each thread, oldest first."""
        memory = self.memory.user(user)
        threads = sorted(memory.threads(), key=lambda each: each.created)
        return [[each.text for each in memory.transcript(thread.id)] for thread in threads]

    def caller(self, user="ana", **headers):
        headers["Authorization"] = f"Bearer {self.key(user)}"
        return httpx.Client(base_url=f"{self.url}/v1", headers=headers, trust_env=False, verify=False)


@pytest.fixture
def model():
    with OpenAIServer() as server:
        yield server


@pytest.fixture
def serve(model):
    @contextmanager
    def serving(memory, rate=1000):
        chat = ChatOpenAI(model="scripted-stand-in", base_url=model.url, api_key="none", stream_usage=True)
        app = server_app(memory, ChosenModel(chat, "stand-in"), rate=rate)
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, ws="none"))
        with socket.create_server(("127.0.0.1", 0)) as listener:
            thread = threading.Thread(target=server.run, args=[[listener]])
            thread.start()
            try:
                yield Served(memory, app, f"http://127.0.0.1:{listener.getsockname()[1]}")
            finally:
                server.should_exit = True
                thread.join()

    return serving


@pytest.fixture
def served(serve, memory):
    with serve(memory) as running:
        yield running
