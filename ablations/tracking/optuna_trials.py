"""Adds ended trials to a study at once. Optuna's own `add_trials` makes a query for each value."""

import json
from collections.abc import Sequence

from optuna.distributions import distribution_to_json
from optuna.storages import RDBStorage
from optuna.storages._rdb import models
from optuna.trial import FrozenTrial
from sqlalchemy import insert
from sqlalchemy.orm import Session


def add_trials(storage: RDBStorage, study_name: str, trials: Sequence[FrozenTrial]) -> None:
    study = storage.get_study_id_from_name(study_name)
    with Session(storage.engine) as session, session.begin():
        # The lock keeps the numbers unique on a server that others write to.
        models.StudyModel.find_or_raise_by_id(study, session, for_update=True)
        first = session.query(models.TrialModel).filter_by(study_id=study).count()
        rows = [
            models.TrialModel(
                study_id=study,
                number=number,
                state=trial.state,
                datetime_start=trial.datetime_start,
                datetime_complete=trial.datetime_complete,
            )
            for number, trial in enumerate(trials, first)
        ]
        session.add_all(rows)
        session.flush()
        added = [(row.trial_id, trial) for row, trial in zip(rows, trials, strict=True)]
        values = [
            {"trial_id": n, "objective": 0, "value": value, "value_type": kind}
            for n, trial in added
            if trial.value is not None
            for value, kind in [models.TrialValueModel.value_to_stored_repr(trial.value)]
        ]
        params = [
            {
                "trial_id": n,
                "param_name": name,
                "param_value": kind.to_internal_repr(trial.params[name]),
                "distribution_json": distribution_to_json(kind),
            }
            for n, trial in added
            for name, kind in trial.distributions.items()
        ]
        attributes = [
            {"trial_id": n, "key": key, "value_json": json.dumps(value)}
            for n, trial in added
            for key, value in trial.user_attrs.items()
        ]
        for table, lines in (
            (models.TrialValueModel, values),
            (models.TrialParamModel, params),
            (models.TrialUserAttributeModel, attributes),
        ):
            if lines:
                session.execute(insert(table), lines)
