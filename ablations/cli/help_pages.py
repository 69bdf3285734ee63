"""`--help`: commands grouped by job, common options before rare ones, and an example for each."""

from typing import Any

from typer.core import TyperCommand, TyperGroup

JOBS = {
    "Run a study": {
        "run": "ablate run mine.yaml --seeds 3..8",
        "new": "ablate new mine.yaml --command 'python train.py'",
        "check": "ablate check mine.yaml",
        "plan": "ablate plan core --scale demo",
        "status": "ablate status",
        "list": "ablate list",
    },
    "Read its results": {
        "table": "ablate table mine --format latex",
        "ui": "ablate ui mine",
        "report": "ablate report mine -o report.html",
        "methods": "ablate methods mine --format latex",
    },
    "Compare runs from elsewhere": {
        "compare": "ablate compare runs.csv --by optimizer --metric val_loss",
    },
    "Share and clean up": {
        "export": "ablate export mine -o mine.zip",
        "import": "ablate import mine.zip",
        "rm": "ablate rm mine --weights",
    },
    "Work with the built-in models": {
        "data": "ablate data corpus/ --languages en-de",
        "translate": "ablate translate 3f9a < sentences.txt",
        "generate": "ablate generate 3f9a 'Once upon a time'",
        "attention": "ablate attention 3f9a 'A dog runs.' -o attention.html",
    },
}
"""Each command, with its example."""
EXAMPLES = {name: example for commands in JOBS.values() for name, example in commands.items()}

_RARE = {
    "Options for the built-in models": "scale data languages devices capture together",
    "Options for MLflow, Optuna and clusters": (
        "engine address partition time sbatch tracking-uri optuna-storage experiment filter"
    ),
    "Further options": (
        "settle without threads require-claims retrain-shared reference tokenize pool help"
    ),
}
_SECTIONS = {f"--{flag}": heading for heading, flags in _RARE.items() for flag in flags.split()}


class Commands(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, EXAMPLES))
        for job, names in JOBS.items():
            with formatter.section(job):
                formatter.write_dl([(x.ljust(width), self.commands[x].help) for x in names])


class Command(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        with formatter.section("Example"):
            formatter.write_text(EXAMPLES[str(self.name)])
        sections: dict[str, list[Any]] = {x: [] for x in ("Arguments", "Options", *_RARE)}
        for parameter in self.get_params(ctx):
            usual = "Arguments" if parameter.param_type_name == "argument" else "Options"
            is_its_job = self.name == "data" and parameter.name == "languages"
            heading = usual if is_its_job else _SECTIONS.get(parameter.opts[0], usual)
            sections[heading] += filter(None, [parameter.get_help_record(ctx)])
        for heading, records in sections.items():
            if records:
                with formatter.section(heading):
                    formatter.write_dl(records)
