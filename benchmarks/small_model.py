"""A small Llama-style model from the hub, run with numpy alone so that tests need no torch."""

import json
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from llguidance import LLTokenizer

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"


class SmallModel:
    def __init__(self, name=NAME):
        self.config = json.loads(Path(hf_hub_download(name, "config.json")).read_text())
        self.weights = _read_bfloat16(hf_hub_download(name, "model.safetensors"))
        tokenizer = Path(hf_hub_download(name, "tokenizer.json")).read_text(encoding="utf-8")
        self.tokenizer = LLTokenizer(tokenizer, eos_token=self.config["eos_token_id"])
        self.head = self.config["hidden_size"] // self.config["num_attention_heads"]

    def encode(self, text):
        return self.tokenizer.tokenize_str(text, parse_special=True)

    def step(self, batch, caches):
        """Feed each sequence its new tokens; gives the logits of each one's next token.

        A cache is a dict, empty at first, of each layer's keys and values. A shallow copy forks it.
        """
        ends = np.cumsum([len(tokens) for tokens in batch])
        states = self.weights["model.embed_tokens.weight"][np.concatenate(batch)]
        for layer in range(self.config["num_hidden_layers"]):

            def through(name, inputs, layer=layer):
                return inputs @ self.weights[f"model.layers.{layer}.{name}_proj.weight"].T

            normed = self._norm(states, f"model.layers.{layer}.input_layernorm")
            q, k, v = (np.split(through(f"self_attn.{name}", normed), ends[:-1]) for name in "qkv")
            attended = [self._attend(*each, layer) for each in zip(q, k, v, caches, strict=True)]
            states = states + through("self_attn.o", np.concatenate(attended))
            normed = self._norm(states, f"model.layers.{layer}.post_attention_layernorm")
            gate = through("mlp.gate", normed)
            states = states + through(
                "mlp.down", gate * (1 + np.tanh(gate / 2)) / 2 * through("mlp.up", normed)
            )
        return self._norm(states[ends - 1], "model.norm") @ self.weights["model.embed_tokens.weight"].T

    def _norm(self, states, name):
        scale = np.sqrt((states * states).mean(axis=-1, keepdims=True) + self.config["rms_norm_eps"])
        return states / scale * self.weights[f"{name}.weight"]

    def _attend(self, q, k, v, cache, layer):
        new, past = len(q), cache[layer][0].shape[1] if layer in cache else 0
        q, k, v = (part.reshape(new, -1, self.head).transpose(1, 0, 2) for part in (q, k, v))
        speeds = self.config["rope_theta"] ** (-np.arange(0, self.head, 2) / self.head)
        angles = np.outer(np.arange(past, past + new), speeds).astype(np.float32)
        q, k = _rotate(q, angles), _rotate(k, angles)
        if past:
            k, v = np.concatenate([cache[layer][0], k], axis=1), np.concatenate([cache[layer][1], v], axis=1)
        cache[layer] = k, v
        # Several query heads share each head of keys and values.
        scores = q.reshape(len(k), -1, new, self.head) @ k.transpose(0, 2, 1)[:, None] / self.head**0.5
        scores += np.triu(np.full((new, past + new), -np.inf, dtype=np.float32), past + 1)
        scores = np.exp(scores - scores.max(axis=-1, keepdims=True))
        mixed = scores @ v[:, None] / scores.sum(axis=-1, keepdims=True)
        return mixed.reshape(-1, new, self.head).transpose(1, 0, 2).reshape(new, -1)


def _rotate(heads, angles):
    first, second = np.split(heads, 2, axis=-1)
    cos, sin = np.cos(angles), np.sin(angles)
    return np.concatenate([first * cos - second * sin, second * cos + first * sin], axis=-1)


def _read_bfloat16(path):
    """The safetensors library cannot hand bfloat16 to numpy, which lacks the type."""
    data = np.memmap(path, mode="r")
    start = 8 + int.from_bytes(data[:8], "little")
    weights = {}
    for name, entry in json.loads(bytes(data[8:start])).items():
        if name != "__metadata__":
            first, last = entry["data_offsets"]
            halves = np.array(data[start + first : start + last].view(np.uint16), dtype=np.uint32)
            weights[name] = (halves << 16).view(np.float32).reshape(entry["shape"])
    return weights
