"""A plain FastAPI endpoint around transformers' pipeline, with an untrained head.

`/threaded` is a `def` endpoint, which FastAPI runs in its thread pool. `/serial` is `async def`.
"""

import argparse

import torch
import transformers
import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel

from benchmarks.serving_client import HOST


class EntitiesRequest(BaseModel):
    texts: list[str]


def create_app(transformer: str, dtype: str) -> FastAPI:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    model = transformers.AutoModelForTokenClassification.from_pretrained(
        transformer, id2label=dict(enumerate(["O", "B-ENT", "I-ENT"])), dtype=getattr(torch, dtype)
    )
    # A random head would predict an entity at most tokens, and spend time on each.
    model.classifier.bias.data[0] = 100.0
    pipeline = transformers.pipeline(
        "token-classification",
        model=model,
        tokenizer=transformers.AutoTokenizer.from_pretrained(transformer),
        device="cpu",
        aggregation_strategy="simple",
    )
    app = FastAPI(telemetry={"auto_configure": False})

    @app.post("/threaded")
    def find_entities(request: EntitiesRequest):
        results = [
            {"text": text, "ents": [ent | {"score": float(ent["score"])} for ent in ents]}
            for text, ents in zip(request.texts, pipeline(request.texts))
        ]
        return {"results": results}

    @app.post("/serial")
    async def find_entities_serially(request: EntitiesRequest):
        return find_entities(request)

    return app


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("transformer")
    parser.add_argument("dtype")
    parser.add_argument("--port", type=int, required=True)
    args = parser.parse_args()
    app = create_app(args.transformer, args.dtype)
    uvicorn.run(app, host=HOST, port=args.port, log_level="error")
