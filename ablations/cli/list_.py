"""`ablate list`."""

import json
import textwrap

from ablations.cli import options
from ablations.study.shipped import SCALES, shipped_studies


def list_studies(format: options.PlainFormat = "text") -> None:
    """List the shipped studies, and the presets for --scale."""
    from ablations.study.loader import read_scale, read_study

    listed = {
        "studies": {name: read_study(name)[2].description for name in shipped_studies()},
        "scales": {name: read_scale(name, "")[0].description for name in SCALES},
    }
    if format == "json":
        print(json.dumps(listed, indent=2))
        return
    for heading, descriptions in listed.items():
        print(heading.capitalize())
        for name, text in descriptions.items():
            print(
                textwrap.fill(text, 80, initial_indent=f"  {name:11}", subsequent_indent=" " * 13)
            )
