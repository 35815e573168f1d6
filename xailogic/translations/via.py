"""Explaining through a translation, which is the paper's purpose for the map."""

from xailogic.models.conditions import Condition
from xailogic.models.ensembles import Ensemble
from xailogic.models.features import Feature
from xailogic.models.model import Model
from xailogic.models.relaxed import Relaxed
from xailogic.translations.constructions import with_body
from xailogic.translations.map import check_language
from xailogic.translations.readings import bracket
from xailogic.translations.translate import check_two_classes, translate


def via(model: Model, language: str, time_limit: float | None = 60) -> Model:
    """A model that predicts exactly as this one, and that solvers see in another language."""
    check_language(language)
    if model.language == language:
        return model
    check_two_classes(model)
    body = model.body
    if not isinstance(body, Ensemble) or (both := bracket(body, len(model.conditions))) is None:
        # Rounding never decides this model's class, so its exact sums are its own.
        return translate(model, language, exact_sums=True, time_limit=time_limit)
    name = "_" * (1 + max(map(len, model.columns.names), default=0))
    switched = Model(
        (*model.features, Feature(name, "boolean")),
        model.classes,
        (*model.conditions, Condition.is_one(len(model.features))),
        both,
    )
    return with_body(model, Relaxed(body, translate(switched, language, time_limit=time_limit)))
