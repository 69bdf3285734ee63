"""The studies that a study's `include` names."""

from dataclasses import replace

from ablations.study.loader import Study, load_study
from ablations.study.omissions import require_variants
from ablations.study.variants import left_out, removable_variants
from lightning_modules.errors import InputError


def load_included(study: Study, outline: bool = False) -> dict[str, Study]:
    """With the study's preset and flags; on its data, if it names any."""
    data = {
        key: x.value for key, x in study.base.items() if key.startswith("data.") and not x.preset
    }
    overrides = replace(
        study.overrides, scale=study.scale, settings={**data, **study.overrides.settings}
    )
    included = {}
    for name in study.file.include:
        try:
            own = load_study(name, overrides, study.path.parent, outline)
            if overrides.without:  # its command must not name another study's variants
                narrowed = replace(overrides, without=tuple(left_out(own)))
                own = load_study(name, narrowed, study.path.parent, outline)
        except InputError as error:
            raise InputError(f"{study.document.place('include')}: {error}") from None
        if own.file.include or own.file.computed:
            place = study.document.place("include")
            raise InputError(
                f"{place}: an included study must train its own variants, and include none."
            )
        included[name] = own
    if included and overrides.without:
        studies = (study, *included.values())
        require_variants(overrides.without, [x for own in studies for x in removable_variants(own)])
    return included
