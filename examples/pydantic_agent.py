"""Earmark's memory as a capability of a pydantic-ai agent.

Run: pip install 'pydantic-ai-slim[openai]', set OPENAI_API_KEY and EARMARK_MODEL, then:
python examples/pydantic_agent.py
Tell it something about yourself, leave with Ctrl-D, and ask about that in the next run.
"""

import os
import sys
from dataclasses import replace

from pydantic_ai import Agent, ModelRequest, UserPromptPart
from pydantic_ai.capabilities import AbstractCapability

from earmark import Memory, UserMemory


class Remembering(AbstractCapability[UserMemory]):
    async def before_model_request(self, ctx, request_context):
        """What this adds reaches the model, and stays out of the history."""
        messages = list(request_context.messages)
        last = max(at for at, each in enumerate(messages) if any(isinstance(p, UserPromptPart) for p in each.parts))
        if context := await ctx.deps.acontext(ctx.prompt):
            messages.insert(last, ModelRequest([UserPromptPart(context)]))
        return replace(request_context, messages=messages)

    async def after_run(self, ctx, *, result):
        turn = [{"role": "user", "content": ctx.prompt}, {"role": "assistant", "content": str(result.output)}]
        await ctx.deps.aadd_messages(ctx.conversation_id, turn, learn=True)
        return result


def main() -> None:
    model = f"openai-chat:{os.environ['EARMARK_MODEL']}"
    agent = Agent(
        model, instructions="You are a helpful assistant.", deps_type=UserMemory, capabilities=[Remembering()]
    )
    history = []
    with Memory.open() as memory:
        for text in filter(None, map(str.strip, sys.stdin)):
            result = agent.run_sync(text, message_history=history, deps=memory.user("ana"))
            print(result.output, flush=True)
            history = result.all_messages()


if __name__ == "__main__":
    main()
