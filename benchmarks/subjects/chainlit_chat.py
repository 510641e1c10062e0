"""The usual Chainlit chat, opened with $EARLIER messages. It stores nothing."""

import os

import chainlit as cl

from benchmarks import agents

agent = agents.chat()


@cl.on_chat_start
async def begin() -> None:
    messages = [(each.type, each.text) for each in agents.history(int(os.environ["EARLIER"]))]
    cl.user_session.set("messages", messages)
    for role, text in messages:
        kind = "user_message" if role == "human" else "assistant_message"
        await cl.Message(text, type=kind).send()


@cl.on_message
async def answer(asked: cl.Message) -> None:
    messages = cl.user_session.get("messages")
    messages.append(("human", asked.content))
    reply = cl.Message("")
    async for chunk, _ in agent.astream({"messages": messages}, stream_mode="messages"):
        await reply.stream_token(chunk.text)
    await reply.send()
    messages.append(("ai", reply.content))
