"""The usual Chainlit chat, opened with $EARLIER messages. It stores nothing."""

import os

import chainlit as cl

from benchmarks import agents

agent = agents.chat()


@cl.on_chat_start
async def begin() -> None:
    messages = [(each.type, each.text) for each in agents.history(int(os.environ["EARLIER"]))]
    cl.user_session.set("messages", messages)
    kinds = {"human": "user_message", "ai": "assistant_message"}
    made = (cl.Message(text, type=kinds[role]).to_dict() for role, text in messages)
    steps = [step | {"parentId": None} for step in made]
    # In one event, as when a stored thread is resumed. One by one, they take minutes to draw.
    thread = {"id": cl.context.session.thread_id, "steps": steps, "elements": []}
    await cl.context.emitter.resume_thread(thread)


@cl.on_message
async def answer(asked: cl.Message) -> None:
    messages = cl.user_session.get("messages")
    messages.append(("human", asked.content))
    reply = cl.Message("")
    async for chunk, _ in agent.astream({"messages": messages}, stream_mode="messages"):
        await reply.stream_token(chunk.text)
    await reply.send()
    messages.append(("ai", reply.content))
