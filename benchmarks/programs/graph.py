"""The durable peer: a LangGraph agent that stores each step in SQLite, behind the relay's Telegram loop."""

import os

import uvloop
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.prebuilt import create_react_agent
from manual import read_page
from openai import DefaultAioHttpClient
from relay import serve_telegram, session


async def main() -> None:
    # With its default HTTP client, a crowd would measure that client's pool.
    model = ChatOpenAI(
        model=os.environ["LOOPLINE_MODEL"], streaming=True, http_async_client=DefaultAioHttpClient()
    )
    async with AsyncSqliteSaver.from_conn_string("checkpoints.db") as saver, session() as http:
        agent = create_react_agent(model, [read_page], checkpointer=saver)

        async def answer(chat_id: int, question: str) -> str:
            thread = {"configurable": {"thread_id": str(chat_id)}}
            state = await agent.ainvoke({"messages": [("user", question)]}, thread, durability="sync")
            return state["messages"][-1].text

        await serve_telegram(http, answer)


uvloop.run(main())
