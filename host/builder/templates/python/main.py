from neo import neuro


@neuro
def run(name: str) -> dict[str, str]:
    return {"reply": f"Hello, {name}!"}
