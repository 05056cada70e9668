"""OpenAI's and LangChain's clients with their defaults. They take the address and the key from the environment."""

import json
import sys
from typing import Literal

from langchain_core.messages import HumanMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI, OpenAIEmbeddings
from langchain_openai import OpenAI as Completions
from openai import OpenAI
from pydantic import BaseModel

request = json.loads(sys.argv[1])
model = request["model"]
question = "What is the capital of France?"
messages = [{"role": "user", "content": question}]


class Capital(BaseModel):
    city: Literal["Paris", "Oslo", "Rome"]


@tool
def weather(city: Literal["Paris", "Oslo"]) -> str:
    """Gives the weather in a city."""
    return f"Sleet in {city}"


client = OpenAI()
stream = client.chat.completions.create(model=model, messages=messages, stream=True, temperature=0)
chat = ChatOpenAI(model=model, temperature=0)
asked = HumanMessage("What is the weather in Oslo?")
called = chat.bind_tools([weather], tool_choice="weather").invoke([asked])
result = weather.invoke(called.tool_calls[0])
parsed = client.chat.completions.parse(model=model, messages=messages, response_format=Capital, temperature=0)
responded = client.responses.parse(model=model, input=question, text_format=Capital, temperature=0)

answers = {
    "streamed": "".join(chunk.choices[0].delta.content or "" for chunk in stream),
    "parsed": parsed.choices[0].message.parsed.city,
    "responded": responded.output_parsed.city,
    "invoked": chat.invoke(question).content,
    "structured": chat.with_structured_output(Capital).invoke(question).city,
    "result": result.content,
    "after_result": chat.invoke([asked, called, result], max_tokens=30).content,
    "batch": Completions(model=model, temperature=0).batch(["1, 2, 3,", "a, b, c,"], stop=[","]),
    "embedded": OpenAIEmbeddings(model=request["embedder"]).embed_documents(request["texts"]),
}
print(json.dumps(answers))
