"""Chats with Neo through the official OpenAI client. Takes the server's address and its token."""

import sys

import openai

client = openai.OpenAI(base_url=f"{sys.argv[1]}/v1", api_key=sys.argv[2], max_retries=0)
assert {"general", "agent"} <= {model.id for model in client.models.list()}

messages = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": [{"type": "text", "text": "I am Ada"}]},
]
first = client.chat.completions.create(model="general", messages=messages, temperature=0.2)
assert (first.choices[0].message.content, first.choices[0].finish_reason) == ("Hello, Ada.", "stop")
assert first.usage.total_tokens > 0

messages += [{"role": "assistant", "content": "Hello, Ada."}, {"role": "user", "content": "Is 97 prime?"}]
stream = client.chat.completions.create(
    model="general", messages=messages, stream=True, stream_options={"include_usage": True}
)
chunks = list(stream)
assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks[:-1]) == "Yes, 97 is prime."
assert chunks[-2].choices[0].finish_reason == "stop" and chunks[-1].usage.completion_tokens > 0

tool = {"type": "function", "function": {"name": "theirs"}}
for error, options in [
    (openai.NotFoundError, {"model": "gpt"}),
    (openai.BadRequestError, {"model": "general", "tools": [tool], "tool_choice": "required"}),
    (openai.AuthenticationError, {"model": "general", "extra_headers": {"Authorization": "Bearer wrong"}}),
]:
    try:
        client.chat.completions.create(messages=messages, **options)
    except error:
        continue
    raise AssertionError(options)
