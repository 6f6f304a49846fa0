"""Earmark's memory in an agent of the OpenAI Agents SDK.

Run: pip install openai-agents, set OPENAI_API_KEY and EARMARK_MODEL, then: python examples/openai_agents.py
Tell it something about yourself, leave with Ctrl-D, and ask about that in the next run.
"""

import asyncio
import os
import sys
from uuid import uuid4

from agents import Agent, OpenAIChatCompletionsModel, RunConfig, Runner
from agents.run import CallModelData, ModelInputData
from openai import AsyncOpenAI

from earmark import Memory, UserMemory


async def with_memory(call: CallModelData[UserMemory]) -> ModelInputData:
    """What this adds reaches the model, and stays out of the history."""
    items = list(call.model_data.input)
    last = max(index for index, item in enumerate(items) if item.get("role") == "user")
    if context := await call.context.acontext(items[last]["content"]):
        items.insert(last, {"role": "user", "content": context})  # It quotes the user, so it is no system message.
    return ModelInputData(input=items, instructions=call.model_data.instructions)


async def main() -> None:
    model = OpenAIChatCompletionsModel(os.environ["EARMARK_MODEL"], AsyncOpenAI())
    agent = Agent(name="Assistant", instructions="You are a helpful assistant.", model=model)
    config = RunConfig(call_model_input_filter=with_memory, tracing_disabled=True)
    history, thread_id = [], str(uuid4())
    with Memory.open() as memory:
        user = memory.user("ana")
        for text in filter(None, map(str.strip, sys.stdin)):
            question = {"role": "user", "content": text}
            result = await Runner.run(agent, [*history, question], context=user, run_config=config)
            print(result.final_output, flush=True)
            reply = {"role": "assistant", "content": result.final_output}
            await user.aadd_messages(thread_id, [question, reply], learn=True)
            history = result.to_input_list()


if __name__ == "__main__":
    asyncio.run(main())
