"""Turns a sentence-transformers model into a folder for the router, where a hub mirror lacks its ONNX file.

It needs torch, transformers and onnx, so it runs in an environment of its own:

    python benchmarks/export_onnx.py sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2 FOLDER
"""

import shutil
import sys
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from transformers import AutoModel


class Encoder(torch.nn.Module):
    def __init__(self, name):
        super().__init__()
        self.model = AutoModel.from_pretrained(name, attn_implementation="eager")

    def forward(self, input_ids):
        return self.model(input_ids=input_ids).last_hidden_state


if __name__ == "__main__":
    name, folder = sys.argv[1], Path(sys.argv[2])
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(hf_hub_download(name, "tokenizer.json"), folder)
    torch.onnx.export(
        Encoder(name).eval(),
        (torch.ones((1, 8), dtype=torch.int64),),
        folder / "model.onnx",
        input_names=["input_ids"],
        dynamic_axes={"input_ids": {1: "tokens"}},
        dynamo=False,
    )
