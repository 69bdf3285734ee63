"""The user's command, with each run's seed and folder put in."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from ablations.tasks.command.declarations import Declared, declared_options, evaluates_literals
from ablations.tasks.command.options import BOOL_PARSERS
from ablations.tasks.command.starter.hydra_configs import HydraConfig, hydra_config
from ablations.tasks.project import sources
from ablations.tasks.project.imports import CONFIGS, SCRIPTS, is_python, module_files, scripts_in

_SEED = re.compile(r"(.*\.)?((random|manual|rng|global)[-_]?)?seed|seed_everything")
_OUTPUT = re.compile(
    r"(.*\.)?((out(put)?|save|log|results?|run|work|default_root)[-_]?(dir|folder))"
)
_OF_THE_DATA = re.compile(r"data|split")
_SEEDS_ANOTHER_LIBRARY = re.compile(
    r"random\.set_seed\(|set_random_seed\(|PRNGKey\(|jax\.random\.key\("
)
_SEEDS_ITSELF = re.compile(
    r"\b(manual_seed|seed_everything|set_seed|random\.seed|TrainingArguments)\("
)
_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?(e-?\d+)?")
_CONFIG_FILES = (*CONFIGS, ".py", ".json", ".toml", ".gin", ".cfg", ".ini")


def _script_of(words: Sequence[str]) -> tuple[int, Path | None]:
    """Where the program's own arguments start, and its source."""
    for n, word in enumerate(words):
        if n and words[n - 1] == "-m":
            found = list(module_files(f"{word}.__main__", sources.python_roots(Path.cwd())))
            if found:
                return n + 1, found[-1]
        if word.lower().endswith((".py", *SCRIPTS)) or (not n and word.startswith("./")):
            return n + 1, Path(word) if os.path.isfile(word) else None  # noqa: PTH113
    return len(words), None


class CommandLine:
    def __init__(self, words: Sequence[str]) -> None:
        start, script = _script_of(words)
        self.start, self.arguments, self.notes = (
            list(words[:start]),
            list(words[start:]),
            list[str](),
        )
        files = sorted(sources.source_files(words, [], Path.cwd() / "_", is_hydra=False))
        readable = [x for x in files if sources.is_source(x) and x.suffix not in CONFIGS]
        self.texts = [sources.text_of(x) for x in [*([script] if script else []), *readable]]
        if script and not is_python(script):  # a wrapper may pass its arguments on
            inner = filter(is_python, scripts_in(self.texts[0], [Path(), script.parent]))
            script = min(inner, default=None) if "$@" in self.texts[0] else None
        python = [
            sources.text_of(x) for x in ([script, *filter(is_python, files)] if script else [])
        ]
        for name in re.findall(r"""exec\(open\(["'](.+?)["']""", "\n".join(python)):
            python += [sources.text_of(Path(name))] if Path(name).is_file() else []
        self._source = "\n".join(python)
        is_hydra = script is not None and "hydra.main" in self._source
        self.style = (
            "hydra" if is_hydra else "python" if evaluates_literals(self._source) else "flags"
        )
        hydra = hydra_config(script, self.arguments) if script and is_hydra else HydraConfig()
        self.groups, self.options = hydra.groups, hydra.options or declared_options(python)
        self.reseed = False
        self._given = list(self.arguments)

    @property
    def has_a_config_file(self) -> bool:
        """Then the defaults in the source need not be the baseline's."""
        return any(x.endswith(_CONFIG_FILES) for x in self._given)

    def _place(self, name: str) -> slice | None:
        for n, word in enumerate(self.arguments):
            option, equals, _ = word.partition("=")
            if option.lstrip("+" if self.style == "hydra" else "-") == name and (
                equals or word[0] == "-"
            ):
                return slice(n, n + (1 if equals else 2))
        return None

    def gives(self, name: str) -> bool:
        return self._place(name) is not None

    def _put(self, name: str, value: str) -> None:
        spellings = {"hydra": [f"{name}={value}"], "python": [f"--{name}={value}"]}
        words = spellings.get(self.style, [f"--{name}", value])
        self.arguments[self._place(name) or slice(len(self.arguments), None)] = words

    def _option_like(self, pattern: re.Pattern[str]) -> str | None:
        return min(filter(pattern.fullmatch, self.options), key=len, default=None)

    def add_what_it_needs_to_train(self) -> None:
        if "LightningCLI(" in self._source:
            if not (re.search(r"run *= *False", self._source) or "fit" in self.arguments):
                self.arguments.insert(0, "fit")
            # With TensorBoard installed, the default logger would write no metrics.csv.
            if (
                "logger" not in f"{self._source} {self._given}".lower()
                and not self.has_a_config_file
            ):
                self._put("trainer.logger", "CSVLogger")
                self._put("trainer.logger.save_dir", "{folder}")
        steps = [f"--do_{x}" for x in ("train", "eval") if f"args.do_{x}" in self._source]
        if "HfArgumentParser" in self._source and not any("--do_" in x for x in self.arguments):
            self.arguments += steps

    def pass_the_seed(self) -> None:
        if "{seed}" in " ".join(self.start + self.arguments) or "ABLATE_SEED" in "".join(
            self.texts
        ):
            return
        typed = (x.partition("=")[0].lstrip("-+") for x in self.arguments if x[:1] == "-")
        seeds = [
            *filter(_SEED.fullmatch, typed),
            *sorted(filter(_SEED.fullmatch, self.options), key=len),
        ]
        if seeds:
            name, *others = sorted(dict.fromkeys(seeds), key=lambda x: bool(_OF_THE_DATA.search(x)))
            self._put(name, "{seed}")
            if others:
                self.notes.append(
                    f"Each run's seed goes to {name}, and not to {', '.join(others)}."
                )
        elif _SEEDS_ANOTHER_LIBRARY.search("\n".join([self._source, *self.texts])):
            self.notes.append(
                "Found no seed option, and 'reseed' does not reach the seed of TensorFlow or JAX. "
                "Have the program read ABLATE_SEED."
            )
        elif _SEEDS_ITSELF.search("\n".join([self._source, *self.texts])):
            self.reseed = True
            self.notes.append(
                "Found no seed option, so 'reseed: true' varies the seed in its source."
            )
        else:
            self.notes.append("Found no seed option. If it has one, give it {seed} in the command.")

    def pass_the_folder(self) -> None:
        """Only its own folder and its working directory are searched for a run's scores."""
        if "{folder}" in " ".join(self.start + self.arguments):
            return
        if self.style == "hydra":
            self._put("hydra.run.dir", "'{folder}'")
            return
        name = self._option_like(_OUTPUT)
        for short in (x for x in ("out", "output") if x in self.options and not name):
            is_a_folder = re.search(
                rf"\.{short}\)? */|(join|makedirs)\(\w+\.{short}\b", self._source
            )
            name = short if is_a_folder else None
        given = " ".join(self.arguments[place]) if name and (place := self._place(name)) else ""
        # A relative one is private as it is, and may hold a checkpoint to start from.
        if name and (not given or re.search("[ =][/~]", given)):
            self._put(name, "{folder}")
        elif not name:
            self.notes.append(
                "Found no output option. Each run writes in its own working directory."
            )

    def take_settings(self) -> dict[str, str]:
        """Moves numbers, truth values and config groups out, so that a variant can change them."""
        if re.search(r"add_subparsers|\.group\(|\.callback\(", self._source):
            return {}
        taken, kept, rest = {}, list[str](), self.arguments
        while rest:
            word, *rest = rest
            option, equals, value = word.partition("=")
            is_a_pair = not equals and word.startswith("--") and bool(rest)
            value, after = (rest[0], rest[1:]) if is_a_pair else (value, rest)
            name = option if self.style == "hydra" else option.removeprefix("--")
            # What follows may be more of its values, or a config file that overrides it.
            is_last = self.style == "hydra" or not after or after[0].startswith("--")
            is_last = is_last and not any(x.endswith(_CONFIG_FILES) for x in after)
            if (
                is_last
                and self._can_be_a_setting(name, value)
                and (word[0] == "-") != (self.style == "hydra")
            ):
                taken[name], rest = value.lower() if value in ("True", "False") else value, after
            else:
                kept.append(word)
        self.arguments = kept
        return taken

    def _can_be_a_setting(self, name: str, value: str) -> bool:
        is_known = name in self.options or BOOL_PARSERS.search(self._source)
        truths = {"python": ("True", "False"), "hydra": ("true", "false")}.get(self.style, ())
        is_plain = _NUMBER.fullmatch(value) or value in truths
        return bool(is_known and is_plain) or value in self.groups.get(name, ())

    def missing(self) -> list[Declared]:
        required = [x for x in self.options.values() if x.is_required and not self.gives(x.name)]
        return [] if self.has_a_config_file else required
