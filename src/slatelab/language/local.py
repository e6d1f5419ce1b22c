"""A model on this machine, by its Hugging Face name or from a folder."""

from collections.abc import Callable, Sequence
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from slatelab.errors import InputError

_QUESTION = "\nWould this person click on it? Answer yes or no."
_BATCH = 16


class Local:
    """A chance is that of the answer yes among yes and no, so nothing has to be generated."""

    def __init__(self, name: str) -> None:
        if not all(map(find_spec, ("torch", "transformers", "sentence_transformers"))):
            raise InputError(
                'a model on this machine needs the extra llm: pip install ".[llm]". Or give the --address '
                "of an OpenAI-compatible server"
            )
        self.name = name

    @cached_property
    def identity(self) -> object:
        if (folder := Path(self.name)).is_dir():
            files = sorted(filter(Path.is_file, folder.resolve().rglob("*")))
            return _QUESTION, [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
        from transformers.utils import cached_file

        revision = Path(self._loaded(cached_file, "config.json")).parent.name
        return _QUESTION, self.name, revision

    def chances(self, situations: Sequence[str]) -> np.ndarray:
        import torch

        (tokenizer, model), found = self._judge, []
        for first in range(0, len(situations), _BATCH):
            prompts = [self._prompt(one) for one in situations[first : first + _BATCH]]
            special = not tokenizer.chat_template  # a template has written its own
            inputs = tokenizer(prompts, padding=True, return_tensors="pt", add_special_tokens=special)
            inputs = {key: inputs[key].to(model.device) for key in ("input_ids", "attention_mask")}
            if (size := inputs["input_ids"].shape[1]) > getattr(
                model.config, "max_position_embeddings", size
            ):
                raise InputError(
                    f"a prompt of {size:,} tokens is too long for {self.name}; shorten the texts"
                )
            if model.config.is_encoder_decoder:
                start = model.config.decoder_start_token_id
                inputs["decoder_input_ids"] = torch.full_like(inputs["input_ids"][:, :1], start)
            else:
                inputs["position_ids"] = (inputs["attention_mask"].cumsum(1) - 1).clamp(min=0)
                inputs["logits_to_keep"] = 1
            with torch.inference_mode():
                logits = model(**inputs, use_cache=False).logits[:, -1].float()
            yes, no = (logits[:, tokens].logsumexp(1) for tokens in self._answers)
            found += (yes - no).sigmoid().tolist()
        return np.array(found)

    def vectors(self, texts: Sequence[str]) -> np.ndarray:
        return self._encoder.encode(list(texts), show_progress_bar=False)

    def _prompt(self, situation: str) -> str:
        """A control token in a user's text is broken up, so that it stays text."""
        tokenizer, model = self._judge
        controls = (str(token) for token in tokenizer.added_tokens_decoder.values() if token.special)
        for token in filter(situation.__contains__, controls):
            situation = situation.replace(token, f"{token[0]} {token[1:]}")
        if tokenizer.chat_template:
            messages = [{"role": "user", "content": situation + _QUESTION}]
            return tokenizer.apply_chat_template(
                messages, tokenize=False, add_generation_prompt=True, enable_thinking=False
            )
        return situation + _QUESTION + ("" if model.config.is_encoder_decoder else "\nAnswer:")

    @cached_property
    def _judge(self) -> tuple[Any, Any]:
        import torch
        from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

        has_encoder = self._loaded(AutoConfig.from_pretrained, trust_remote_code=False).is_encoder_decoder
        side, kind = ("right", AutoModelForSeq2SeqLM) if has_encoder else ("left", AutoModelForCausalLM)
        tokenizer = self._loaded(AutoTokenizer.from_pretrained, padding_side=side, trust_remote_code=False)
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        device = torch.accelerator.current_accelerator(check_available=True)
        model = self._loaded(
            kind.from_pretrained, dtype="auto" if device else "float32", trust_remote_code=False
        )
        return tokenizer, model.to(device or "cpu").eval()

    @cached_property
    def _answers(self) -> list[list[int]]:
        """The tokens that spell yes, and those that spell no."""
        tokenizer, found = self._judge[0], []
        for word in "yes", "no":
            spellings = (space + form for space in ("", " ") for form in (word, word.title()))
            encoded = (tokenizer.encode(one, add_special_tokens=False) for one in spellings)
            found.append(sorted({tokens[0] for tokens in encoded if len(tokens) == 1}))
        if not all(found):
            raise InputError(f"{self.name} has no token for yes or for no; choose another model")
        return found

    @cached_property
    def _encoder(self) -> Any:
        from sentence_transformers import SentenceTransformer

        return self._loaded(SentenceTransformer)

    def _loaded(self, load: Callable[..., Any], *more: object, **options: object) -> Any:
        try:
            return load(self.name, *more, **options)
        except (OSError, ValueError) as error:
            cause = str(error.__cause__ or error).partition("\n")[0]
            raise InputError(f"the model {self.name!r} cannot be loaded: {cause}") from error
