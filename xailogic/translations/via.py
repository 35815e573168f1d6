"""Support for `Explainer(via=...)`: solvers see a translation, and give the model's own answers.

This is what de Colnet and Marquis (IJCAI 2023) made their map of translations for (see `map.py`):
a method for one language serves every language that translates into it.
"""

from xailogic.features.conditions import Condition
from xailogic.features.feature import Feature
from xailogic.models.body import Body
from xailogic.models.model import Model, altered, assemble
from xailogic.models.sums import Ensemble, Inequality
from xailogic.models.sums.relaxed import Relaxed, Selected
from xailogic.models.sums.tree_sum import RULE_BITS
from xailogic.solvers import Deadline
from xailogic.translations.constructions.multi_class import with_selectors
from xailogic.translations.map import SCORING, SIZE_LIMIT, check_language
from xailogic.translations.rounding.exact_sums import deciding, switched_vote
from xailogic.translations.translate import check_translatable, finish, translate


def translated_for_solvers(model: Model, language: str, time_limit: float | None = 60) -> Model:
    """Return a model that predicts exactly as `model` does, but that solvers see in `language`.

    Where a plain translation is exact, this is that translation. Otherwise the translation reads
    extra Boolean inputs, and solvers' answers are replayed through the original:

    - if one float sum decides between two classes, a *switch* lets a near tie go either way;
    - for anything else, a *selector* for each class asks whether that class may be the model's.
    """
    check_language(language)
    if model.language == language:
        return model
    check_translatable(model)
    body, deadline = model.inner.body, Deadline.after(time_limit)
    inputs, classes = len(model.inner.conditions), len(model.classes)
    timeout_message = f"time ran out before the translation to {language} was built"

    def translated(wider: Body, extra_inputs: int) -> Body:
        widened = _with_inputs(model, wider, extra_inputs)
        return translate(widened, language, time_limit=deadline.remaining).inner.body

    # Any language can express two classes, but only those with scores can express more.
    language_fits_classes = body.gives.max() < 2 or language in SCORING
    if language_fits_classes and not (isinstance(body, Ensemble) and _rounding_can_decide(body)):
        return translate(model, language, exact_sums=True, time_limit=deadline.remaining)
    inequality = deciding(body) if isinstance(body, Ensemble) and classes == 2 else None
    if isinstance(inequality, Inequality):
        switched = finish(timeout_message, deadline, switched_vote, body, inequality, inputs)
        return altered(model, body=Relaxed(body, translated(switched, 1), inputs))
    selecting = finish(timeout_message, deadline, with_selectors, body, inputs, classes, SIZE_LIMIT)
    return altered(model, body=Selected(body, translated(selecting, classes), inputs))


def _rounding_can_decide(body: Ensemble) -> bool:
    """Return whether any of an ensemble's comparisons has a rounding band."""
    return any(
        sides.bound < sides.sure for sides in body.comparisons(body.ways(), RULE_BITS).values()
    )


def _with_inputs(model: Model, body: Body, more: int) -> Model:
    """Return a two-class model whose body reads the model's conditions and `more` new inputs."""
    # These names are longer than any of the model's own, so they cannot clash.
    stem = "_" * max(map(len, model.inner.columns.names), default=0)
    features = [Feature(f"{stem}{number}", "boolean") for number in range(more)]
    conditions = [Condition.is_one(len(model.features) + number) for number in range(more)]
    return assemble(
        (*model.features, *features), (0, 1), (*model.inner.conditions, *conditions), body
    )
