"""The step of evaluate that turns scores on any scale into probabilities."""

from liftmark.config.evaluate import EvaluateSettings
from liftmark.flows.runtime.run import Run, step
from liftmark.flows.steps.churn.review import roles_of
from liftmark.transforms.common.errors import InputError, listing
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.evaluation.rows import Scored
from liftmark.transforms.evaluation.twins import Method, fit_curves, with_twins


@step("Calibrate the scores")
def add_probabilities(run: Run[EvaluateSettings], scored: Scored, method: Method) -> Scored:
    """Add a calibrated twin of each model."""
    candidates = roles_of(run.settings, scored.partitions).for_tuning
    if not candidates:
        raise InputError(
            f"--calibrate is fitted on validation or training rows, and none of "
            f"{listing(scored.partitions)} is known to be those. "
            "Name them with --validation-partition or --training-partition."
        )
    fitted_on = candidates[0]
    curves = fit_curves(run.shards, scored, method, fitted_on)
    run.decisions["calibration"] = {
        model: curve.model_dump() for model, curve in zip(scored.models, curves, strict=True)
    }
    message = f"The {method} probabilities were fitted on {fitted_on}, so judge them on other rows."
    run.findings.append(Finding("calibration", "info", message))
    return with_twins(run.shards, scored, curves)
