"""`Explainer`: the questions that can be asked about one model, with a method for each.

The query compiler and the batch runner take longer to load than most answers take, so each is
imported by the first call that needs it.
"""

import os
from collections.abc import Hashable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, cast

from xailogic.algorithms.rectification import rectify
from xailogic.audits import read_audit, run_audit
from xailogic.errors import QueryError
from xailogic.formats.population import read_population
from xailogic.importers.load import load
from xailogic.models.model import Model
from xailogic.models.regression import refuse_regressor
from xailogic.questions.asking import ask, finishing, open_workspace, setup_seconds
from xailogic.questions.attribution import Attribution
from xailogic.questions.counterfactual import Counterfactual, Counterfactuals
from xailogic.questions.dependence import Dependence
from xailogic.questions.explanations import Contrasts, Reasons
from xailogic.questions.fairness import Fairness
from xailogic.questions.inflated_reason import InflatedReason
from xailogic.questions.monotonicity import Monotonicity
from xailogic.questions.options import FeatureKey, Features, Weights, statement
from xailogic.questions.output_range import OutputRange
from xailogic.questions.principal_reasons import PrincipalReasons
from xailogic.questions.probable_reason import ProbableReason
from xailogic.questions.query import Program, Query
from xailogic.questions.question import Answer, Question
from xailogic.questions.reason import Reason
from xailogic.questions.relevance import Necessary, Relevant
from xailogic.questions.robustness import Robustness, SafeRadius
from xailogic.questions.rule import Rule
from xailogic.questions.rules import Rules
from xailogic.results import (
    AttributionResult,
    ContrastResult,
    CounterfactualResult,
    CountResult,
    DependenceResult,
    Enumeration,
    FairnessResult,
    InflatedReasonResult,
    MonotonicityResult,
    NecessaryResult,
    OutputRangeResult,
    PrincipalReasonsResult,
    ProbableReasonResult,
    ProgramResult,
    QueryResult,
    ReasonResult,
    RelevantResult,
    Result,
    RobustnessResult,
    RuleResult,
    RulesResult,
    SafeRadiusResult,
)
from xailogic.solvers import Deadline, check_solver

if TYPE_CHECKING:
    from xailogic.batch import Batch


class Explainer:
    """Answers exact questions about one model.

    Make one for a model and ask it many questions: what its solvers learn carries over from call
    to call. Threads may share one. They take turns, and the time that they wait does not count
    against the limit.

    Parameters
    ----------
    model : Model, fitted estimator, Pipeline, booster or path
        The model to explain, or anything that `load` reads.
    solver : str, default "auto"
        "auto" takes the fastest route. "clingo", "z3", "pysat" or an engine such as
        "pysat:glucose4" does all the reasoning itself. "all" runs every route and compares them.
    time_limit : float or None, default 60
        The seconds for each call, or None for no limit. An answer that is cut short is still
        valid, and says what is not proved.
    assume : str, optional
        Background knowledge about every instance `x`, such as "x.age >= 18". Every question then
        ranges only over the instances that meet it.
    via : str, optional
        A model language, such as "cnf". The solvers then see the model translated into it.
    data : data frame, matrix or path, optional
        A sample of real rows, called the population. It keeps counterfactuals within the data's
        range and precision, and lets audits count the rows that they affect. Unless `model` is a
        `Model`, it also gives the features' names and types, as in `load`.
    special_codes : dict of feature to list, optional
        Values that mean "unknown" or the like, such as `{"age": [99]}`. No counterfactual or letter
        advises one, or a value beside it. They are looked for in `data` for the features that are
        not listed. An empty list says that a feature has none.
    actions : dict of feature to {"fixed", "up", "down"}, optional
        What a person can do about some features or groups. Every counterfactual keeps to it, and so
        does every change that principal reasons show.
    groups : dict of str to list of features, optional
        Features that count as one, such as `{"Loan": ["amount", "term"]}`. Reasons, contrasts and
        the count of changes then range over groups. A feature in no group is its own.

    Attributes
    ----------
    model : Model
        The model as it was loaded.

    Raises
    ------
    ModelError
        If the model cannot be represented exactly.
    DataError
        If the data does not fit the model.
    QueryError
        If `assume`, `actions` or `groups` is not well formed, or no instance meets `assume`.
    SolverError
        If the solver is unknown.

    Examples
    --------
    >>> import xailogic as xl
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> X, y = [[20, 5], [30, 40], [51, 5], [60, 40]], ["no", "no", "yes", "yes"]
    >>> ex = xl.Explainer(DecisionTreeClassifier().fit(X, y), data=X)
    >>> ex.reason([55, 10]).conditions()
    ['x0 >= 41']
    >>> ex.counterfactual([55, 10]).changes
    {'x0': 40.0}
    """

    def __init__(
        self,
        model: Any,
        solver: str = "auto",
        time_limit: float | None = 60,
        assume: str | None = None,
        via: str | None = None,
        data: Any = None,
        *,
        special_codes: Mapping[FeatureKey, Any] | None = None,
        actions: Mapping[FeatureKey, str] | None = None,
        groups: Mapping[str, Features] | None = None,
    ) -> None:
        if solver != "auto":
            check_solver(solver)
        Deadline.after(time_limit)  # It refuses anything but a number of seconds.
        self.solver, self.time_limit, self.assume, self.via = solver, time_limit, assume, via
        self.model: Model = load(model, None if isinstance(model, Model) else data)
        population = None if data is None else read_population(data, self.model)
        if special_codes is not None:
            if population is None:
                raise QueryError("special_codes needs data, which shows the ordinary values")
            population = population.declaring(special_codes)
        translated = None
        if via is not None:
            from xailogic.translations.via import translated_for_solvers

            translated = translated_for_solvers(self.model, via, setup_seconds(time_limit))
        self.workspace = open_workspace(
            self.model, solver, time_limit, assume, translated, population, actions, groups
        )
        self.data = self.workspace.population

    @property
    def settings(self) -> dict[str, Any]:
        """The constructor's arguments after the model. A pickle holds these and the model."""
        settings = {name: getattr(self, name) for name in ("solver", "time_limit", "assume", "via")}
        policy = self.workspace.stated_policy
        more = {
            "data": self.data,
            "actions": policy.get("actions"),
            "groups": policy.get("feature groups"),
        }
        return settings | {name: value for name, value in more.items() if value is not None}

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), **self.settings), (self.model,)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Release the solvers. A later call starts them again.

        A `with` block calls this when it ends.

        Examples
        --------
        >>> import xailogic as xl
        >>> from xailogic.examples import loan_model
        >>> with xl.Explainer(loan_model(), solver="z3") as ex:
        ...     print(ex.monotonicity("income").holds)
        True
        """
        self.workspace.close()

    def ask(self, question: Question[Answer], row: Any = None) -> Answer:
        """Answer a question that is given as a value. Every other method calls this one.

        Parameters
        ----------
        question : Question
            The kind of question, with its options.
        row : sequence, dict, pandas.Series or one-row data frame, optional
            The row, for a question that is about one and does not hold it.

        Returns
        -------
        Result or Enumeration
            What the method of that kind returns.

        Raises
        ------
        DataError
            If the row does not fit the model, or breaks `assume`.
        QueryError
            If an option names an unknown feature or class, or has a bad value.

        Examples
        --------
        >>> import xailogic as xl
        >>> from xailogic.examples import loan_model
        >>> ex = xl.Explainer(loan_model())
        >>> ex.ask(xl.Question("monotonicity", {"feature": "income"})).holds
        True
        >>> ex.ask(xl.Question("safe_radius"), [30, 50, 35, 0]).radius
        1.0
        """
        return ask(self.workspace, question, row, self.time_limit)

    def reason(
        self,
        row: Any,
        minimum: bool = False,
        weights: Weights = None,
        exclude: Features = (),
        *,
        rank: Iterable[Features] = (),
        against: Hashable = None,
        above: float | None = None,
        below: float | None = None,
    ) -> ReasonResult:
        """Find features of a row that fix its class, whatever the other features are.

        This is a minimal sufficient reason, also called an abductive explanation (AXp): no feature
        can be dropped from it.

        Parameters
        ----------
        row : sequence, dict, pandas.Series or one-row data frame
            The instance to explain. A dict or a Series is matched to the features by name.
        minimum : bool, default False
            Find a reason of the least total weight, and not just one from which nothing can be
            dropped.
        weights : dict of feature to float, optional
            The cost of keeping each feature, 1 by default. Dearer features are dropped first.
        exclude : list of str or int, optional
            Features that the answer may not use, by name or by index.
        rank : list of lists of features, optional
            Groups of features, the most wanted first. The least wanted are dropped first.
        against : label, optional
            Explain only why the class is not this one.
        above, below : float, optional
            Ask about a range of the output, and not about the class. A regressor's default is the
            population's median. See the manual's page on regressors.

        Returns
        -------
        ReasonResult
            The kept `features`, which print as a rule.

        Raises
        ------
        DataError
            If the row does not fit the model, or breaks `assume`.
        QueryError
            If an option names an unknown feature or class, or has a bad value.

        Examples
        --------
        >>> import xailogic as xl
        >>> from xailogic.examples import loan_model
        >>> ex = xl.Explainer(loan_model())
        >>> row = {"age": 30, "income": 50, "debt": 35, "owner": 0}
        >>> print(ex.reason(row))
        Minimal reason with 2 of 4 features.
          IF   debt >= 21
          AND  owner = 0
          THEN class = refuse
          scope: among whole numbers
        """
        return self.ask(
            Reason(
                minimum=minimum,
                weights=weights,
                exclude=exclude,
                rank=rank,
                against=against,
                above=above,
                below=below,
            ),
            row,
        )

    def inflated_reason(
        self,
        row: Any,
        minimum: bool = False,
        weights: Weights = None,
        exclude: Features = (),
        *,
        rank: Iterable[Features] = (),
        against: Hashable = None,
        data: Any = None,
        above: float | None = None,
        below: float | None = None,
    ) -> InflatedReasonResult:
        """Find a reason, and widen its conditions as far as the class allows.

        The result is a rule of which no interval or set of categories can be widened. It is also
        called an inflated abductive explanation.

        Parameters
        ----------
        row : sequence, dict, pandas.Series or one-row data frame
            The instance to explain. A dict or a Series is matched to the features by name.
        minimum : bool, default False
            Find a reason of the least total weight, and not just one from which nothing can be
            dropped.
        weights : dict of feature to float, optional
            The cost of keeping each feature, 1 by default. Dearer features are dropped first.
        exclude : list of str or int, optional
            Features that the answer may not use, by name or by index.
        rank : list of lists of features, optional
            Groups of features, the most wanted first. The least wanted are dropped first.
        against : label, optional
            Explain only why the class is not this one.
        data : data frame, matrix or path, optional
            The rows on which the rule's coverage is measured. The default is the population.
        above, below : float, optional
            Ask about a range of the output, and not about the class. A regressor's default is the
            population's median. See the manual's page on regressors.

        Returns
        -------
        InflatedReasonResult
            The rule, with its `coverage` of the data.

        Raises
        ------
        DataError
            If the row does not fit the model, or breaks `assume`.
        QueryError
            If an option names an unknown feature or class, or has a bad value.

        Examples
        --------
        >>> import xailogic as xl
        >>> from xailogic.examples import loan_applicants, loan_model
        >>> ex = xl.Explainer(loan_model(), data=loan_applicants())
        >>> row = {"age": 30, "income": 50, "debt": 35, "owner": 0}
        >>> rule = ex.inflated_reason(row)
        >>> rule.conditions(), rule.coverage
        (['debt >= 21', 'owner = 0'], 0.32)
        """
        return self.ask(
            InflatedReason(
                minimum=minimum,
                weights=weights,
                exclude=exclude,
                rank=rank,
                against=against,
                data=data,
                above=above,
                below=below,
            ),
            row,
        )

    def probable_reason(
        self,
        row: Any,
        share: float = 0.95,
        *,
        data: Any = None,
        confidence: float = 0.999,
        above: float | None = None,
        below: float | None = None,
    ) -> ProbableReasonResult:
        """Find features of a row under which most completions have its class.

        Features are dropped from a minimal reason for as long as the share holds. The free features
        are taken as independent.

        Parameters
        ----------
        row : sequence, dict, pandas.Series or one-row data frame
            The instance to explain. A dict or a Series is matched to the features by name.
        share : float, default 0.95
            The share of the completions that must have the row's class.
        data : data frame, matrix or path, optional
            The rows whose frequencies the free features follow. The default is the population.
            Without one, each feature is uniform over the intervals that the model tells apart.
        confidence : float, default 0.999
            The confidence with which the share holds, where it is too hard to count and is sampled.
        above, below : float, optional
            Ask about a range of the output, and not about the class. A regressor's default is the
            population's median. See the manual's page on regressors.

        Returns
        -------
        ProbableReasonResult
            The kept `features`, with the `share` that they reach.

        Raises
        ------
        DataError
            If the row does not fit the model, or breaks `assume`.
        QueryError
            If an option names an unknown feature or class, or has a bad value.

        Examples
        --------
        >>> import xailogic as xl
        >>> from xailogic.examples import loan_model
        >>> ex = xl.Explainer(loan_model())
        >>> row = {"age": 30, "income": 50, "debt": 10, "owner": 1}
        >>> likely = ex.probable_reason(row, share=0.6)
        >>> likely.features, round(likely.share, 2)
        (('owner',), 0.67)
        """
        return self.ask(
            ProbableReason(share=share, confidence=confidence, data=data, above=above, below=below),
            row,
        )

    def principal_reasons(
        self,
        row: Any,
        limit: int | None = 4,
        *,
        exclude: Features = (),
        groups: Mapping[str, Features] | None = None,
        target: Hashable = None,
        above: float | None = None,
        below: float | None = None,
    ) -> PrincipalReasonsResult:
        """Rank the features that counted most against a row, as a decline letter does.

        With data, a feature ranks by its harm: how much the score would gain, on average, if its
        value were that of a row with the wanted class. Without data, it ranks higher when fewer
        changes, its own among them, give another class. Each comes with such a change.

        Parameters
        ----------
        row : sequence, dict, pandas.Series or one-row data frame
            The instance to explain. A dict or a Series is matched to the features by name.
        limit : int or None, default 4
            The most reasons to name. None names all.
        exclude : list of str or int, optional
            Features that the answer may not use, by name or by index.
        groups : dict of str to list of features, optional
            The wording of each reason code, with the features that it covers. A code is named only
            once.
        target : label, optional
            The class to reach. By default any other class will do.
        above, below : float, optional
            Ask about a range of the output, and not about the class. A regressor's default is the
            population's median. See the manual's page on regressors.

        Returns
        -------
        PrincipalReasonsResult
            The `ranking`, with a sentence for each feature, and every feature's `harms`.

        Raises
        ------
        DataError
            If the row does not fit the model, or breaks `assume`.
        QueryError
            If an option names an unknown feature or class, or has a bad value.

        Examples
        --------
        >>> import xailogic as xl
        >>> from xailogic.examples import loan_model
        >>> ex = xl.Explainer(loan_model())
        >>> row = {"age": 30, "income": 50, "debt": 35, "owner": 0}
        >>> letter = ex.principal_reasons(row)
        >>> for reason in letter.ranking:
        ...     print(reason.sentence)
        With debt 20 in place of 35, the class is approve.
        With owner 1 in place of 0, the class is approve.
        """
        question = PrincipalReasons(
            limit=limit, exclude=exclude, groups=groups, target=target, above=above, below=below
        )
        return self.ask(question, row)

    def reasons(
        self,
        row: Any,
        limit: int | None = None,
        *,
        smallest: bool = False,
        weights: Weights = None,
        exclude: Features = (),
        against: Hashable = None,
        above: float | None = None,
        below: float | None = None,
    ) -> Enumeration[ReasonResult]:
        """List every minimal reason of a row, one at a time.

        Parameters
        ----------
        row : sequence, dict, pandas.Series or one-row data frame
            The instance to explain. A dict or a Series is matched to the features by name.
        limit : int, optional
            Stop after this many answers.
        smallest : bool, default False
            List the answers by increasing weight.
        weights : dict of feature to float, optional
            The cost of each feature, 1 by default.
        exclude : list of str or int, optional
            Features that the answer may not use, by name or by index.
        against : label, optional
            Explain only why the class is not this one.
        above, below : float, optional
            Ask about a range of the output, and not about the class. A regressor's default is the
            population's median. See the manual's page on regressors.

        Returns
        -------
        Enumeration of ReasonResult
            The reasons. Each is searched for only when it is asked for.

        Raises
        ------
        DataError
            If the row does not fit the model, or breaks `assume`.
        QueryError
            If an option names an unknown feature or class, or has a bad value.

        Examples
        --------
        >>> import xailogic as xl
        >>> from xailogic.examples import loan_model
        >>> ex = xl.Explainer(loan_model())
        >>> row = {"age": 30, "income": 50, "debt": 10, "owner": 1}
        >>> sorted(reason.features for reason in ex.reasons(row))
        [('income', 'debt'), ('income', 'owner')]
        """
        return self.ask(
            Reasons(
                limit=limit,
                smallest=smallest,
                weights=weights,
                exclude=exclude,
                against=against,
                above=above,
                below=below,
            ),
            row,
        )

    def contrasts(
        self,
        row: Any,
        limit: int | None = None,
        *,
        smallest: bool = False,
        weights: Weights = None,
        exclude: Features = (),
        target: Hashable = None,
        above: float | None = None,
        below: float | None = None,
    ) -> Enumeration[ContrastResult]:
        """List every minimal set of features whose change can give a row another class.

        These are also called contrastive explanations (CXps).

        Parameters
        ----------
        row : sequence, dict, pandas.Series or one-row data frame
            The instance to explain. A dict or a Series is matched to the features by name.
        limit : int, optional
            Stop after this many answers.
        smallest : bool, default False
            List the answers by increasing weight.
        weights : dict of feature to float, optional
            The cost of each feature, 1 by default.
        exclude : list of str or int, optional
            Features that the answer may not use, by name or by index.
        target : label, optional
            The class to reach. By default any other class will do.
        above, below : float, optional
            Ask about a range of the output, and not about the class. A regressor's default is the
            population's median. See the manual's page on regressors.

        Returns
        -------
        Enumeration of ContrastResult
            The sets, each with an `instance` that shows such a change.

        Raises
        ------
        DataError
            If the row does not fit the model, or breaks `assume`.
        QueryError
            If an option names an unknown feature or class, or has a bad value.

        Examples
        --------
        >>> import xailogic as xl
        >>> from xailogic.examples import loan_model
        >>> ex = xl.Explainer(loan_model())
        >>> row = {"age": 30, "income": 50, "debt": 10, "owner": 1}
        >>> sorted(contrast.features for contrast in ex.contrasts(row))
        [('debt', 'owner'), ('income',)]
        """
        return self.ask(
            Contrasts(
                limit=limit,
                smallest=smallest,
                weights=weights,
                exclude=exclude,
                target=target,
                above=above,
                below=below,
            ),
            row,
        )

    def relevant(
        self, row: Any, *, above: float | None = None, below: float | None = None
    ) -> RelevantResult:
        """Find the features that are in some minimal reason of a row.

        Parameters
        ----------
        row : sequence, dict, pandas.Series or one-row data frame
            The instance to explain. A dict or a Series is matched to the features by name.
        above, below : float, optional
            Ask about a range of the output, and not about the class. A regressor's default is the
            population's median. See the manual's page on regressors.

        Returns
        -------
        RelevantResult
            The `relevant` features.

        Raises
        ------
        DataError
            If the row does not fit the model, or breaks `assume`.

        Examples
        --------
        >>> import xailogic as xl
        >>> from xailogic.examples import loan_model
        >>> ex = xl.Explainer(loan_model())
        >>> row = {"age": 30, "income": 50, "debt": 10, "owner": 1}
        >>> ex.relevant(row).relevant
        ['income', 'debt', 'owner']
        """
        return self.ask(Relevant(above=above, below=below), row)

    def necessary(
        self, row: Any, *, above: float | None = None, below: float | None = None
    ) -> NecessaryResult:
        """Find the features that are in every minimal reason of a row.

        Parameters
        ----------
        row : sequence, dict, pandas.Series or one-row data frame
            The instance to explain. A dict or a Series is matched to the features by name.
        above, below : float, optional
            Ask about a range of the output, and not about the class. A regressor's default is the
            population's median. See the manual's page on regressors.

        Returns
        -------
        NecessaryResult
            The `necessary` features.

        Raises
        ------
        DataError
            If the row does not fit the model, or breaks `assume`.

        Examples
        --------
        >>> import xailogic as xl
        >>> from xailogic.examples import loan_model
        >>> ex = xl.Explainer(loan_model())
        >>> row = {"age": 30, "income": 50, "debt": 10, "owner": 1}
        >>> ex.necessary(row).necessary
        ['income']
        """
        return self.ask(Necessary(above=above, below=below), row)

    def attribution(
        self,
        row: Any,
        limit: int | None = None,
        *,
        above: float | None = None,
        below: float | None = None,
    ) -> AttributionResult:
        """Compute each feature's share of a row's minimal reasons.

        This is also called formal feature attribution.

        Parameters
        ----------
        row : sequence, dict, pandas.Series or one-row data frame
            The instance to explain. A dict or a Series is matched to the features by name.
        limit : int, optional
            Take the shares over only the first so many reasons.
        above, below : float, optional
            Ask about a range of the output, and not about the class. A regressor's default is the
            population's median. See the manual's page on regressors.

        Returns
        -------
        AttributionResult
            The `shares`, and whether they are taken over all the reasons.

        Raises
        ------
        DataError
            If the row does not fit the model, or breaks `assume`.
        QueryError
            If an option names an unknown feature or class, or has a bad value.

        Examples
        --------
        >>> import xailogic as xl
        >>> from xailogic.examples import loan_model
        >>> ex = xl.Explainer(loan_model())
        >>> row = {"age": 30, "income": 50, "debt": 10, "owner": 1}
        >>> ex.attribution(row).shares
        {'income': 1.0, 'debt': 0.5, 'owner': 0.5}
        """
        return self.ask(Attribution(limit=limit, above=above, below=below), row)

    def counterfactual(
        self,
        row: Any,
        target: Hashable = None,
        distance: str = "l0",
        weights: Weights = None,
        frozen: Features = (),
        where: str | None = None,
        *,
        probability: float | None = None,
        margin: float | None = None,
        above: float | None = None,
        below: float | None = None,
    ) -> CounterfactualResult:
        """Find the nearest instance that has another class.

        With a population, a changed value stays within the data's range and precision. The result's
        `scope` says so.

        Parameters
        ----------
        row : sequence, dict, pandas.Series or one-row data frame
            The instance to explain. A dict or a Series is matched to the features by name.
        target : label, optional
            The class to reach. By default any other class will do.
        distance : {"l0", "l1", "l2", "linf"}, default "l0"
            How nearness is measured: by the number of changes, the sum of the moves, the Euclidean
            distance, or the largest move. Among the fewest changes, the smallest moves win.
        weights : dict of feature to float, optional
            What one unit of each feature's move counts for. A changed category costs its weight.
            The default is 1, or with a population one over the feature's standard deviation.
        frozen : list of str or int, optional
            Features that keep the row's values.
        where : str, optional
            Constraints on the counterfactual `x`, with `u` for the row, such as "x.age >= u.age".
        probability : float, optional
            The least probability that the target class must have.
        margin : float, optional
            The class must hold while every number is off by up to this much. With a population, it
            counts standard deviations.
        above, below : float, optional
            The range that the output must reach. For a regressor with neither, that is the other
            side of the population's median.

        Returns
        -------
        CounterfactualResult
            The `changes` and their `distance`. If there is no such instance, `blocked_by` names the
            constraints that rule one out.

        Raises
        ------
        DataError
            If the row does not fit the model, or breaks `assume`.
        QueryError
            If an option names an unknown feature or class, or has a bad value.

        Examples
        --------
        >>> import xailogic as xl
        >>> from xailogic.examples import loan_model
        >>> ex = xl.Explainer(loan_model())
        >>> row = {"age": 30, "income": 50, "debt": 35, "owner": 0}
        >>> ex.counterfactual(row, frozen=["owner"]).changes
        {'debt': 20}
        >>> ex.counterfactual(row, frozen=["owner"], where="x.debt >= 30").holds
        False
        """
        return self.ask(
            Counterfactual(
                target=target,
                probability=probability,
                margin=margin,
                distance=distance,
                weights=weights,
                frozen=frozen,
                where=where,
                above=above,
                below=below,
            ),
            row,
        )

    def counterfactuals(
        self,
        row: Any,
        limit: int | None = 3,
        target: Hashable = None,
        distance: str = "l0",
        weights: Weights = None,
        frozen: Features = (),
        where: str | None = None,
        *,
        probability: float | None = None,
        margin: float | None = None,
        above: float | None = None,
        below: float | None = None,
    ) -> Enumeration[CounterfactualResult]:
        """List several counterfactuals that differ from each other, the nearest first.

        After each counterfactual, the feature that it changed most is frozen.

        Parameters
        ----------
        row : sequence, dict, pandas.Series or one-row data frame
            The instance to explain. A dict or a Series is matched to the features by name.
        limit : int or None, default 3
            Stop after this many counterfactuals.
        target : label, optional
            The class to reach. By default any other class will do.
        distance : {"l0", "l1", "l2", "linf"}, default "l0"
            How nearness is measured: by the number of changes, the sum of the moves, the Euclidean
            distance, or the largest move. Among the fewest changes, the smallest moves win.
        weights : dict of feature to float, optional
            What one unit of each feature's move counts for. A changed category costs its weight.
            The default is 1, or with a population one over the feature's standard deviation.
        frozen : list of str or int, optional
            Features that keep the row's values.
        where : str, optional
            Constraints on the counterfactual `x`, with `u` for the row, such as "x.age >= u.age".
        probability : float, optional
            The least probability that the target class must have.
        margin : float, optional
            The class must hold while every number is off by up to this much. With a population, it
            counts standard deviations.
        above, below : float, optional
            The range that the output must reach. For a regressor with neither, that is the other
            side of the population's median.

        Returns
        -------
        Enumeration of CounterfactualResult
            The counterfactuals. Each is searched for only when it is asked for.

        Raises
        ------
        DataError
            If the row does not fit the model, or breaks `assume`.
        QueryError
            If an option names an unknown feature or class, or has a bad value.

        Examples
        --------
        >>> import xailogic as xl
        >>> from xailogic.examples import loan_model
        >>> ex = xl.Explainer(loan_model())
        >>> row = {"age": 30, "income": 50, "debt": 35, "owner": 0}
        >>> [option.changes for option in ex.counterfactuals(row)]
        [{'owner': 1}, {'debt': 20}]
        """
        return self.ask(
            Counterfactuals(
                limit=limit,
                target=target,
                probability=probability,
                margin=margin,
                distance=distance,
                weights=weights,
                frozen=frozen,
                where=where,
                above=above,
                below=below,
            ),
            row,
        )

    def rules(self, label: Hashable, limit: int = 10, precision: float = 1) -> RulesResult:
        """Find a few short rules that cover many of the data's rows of one class.

        A row's class is the one that the model gives it. Each rule covers at least ten rows. The
        search is a heuristic, so other rules may cover more.

        Parameters
        ----------
        label : label
            The class.
        limit : int, default 10
            The most rules to give.
        precision : float, default 1
            With 1, each rule is proved for every instance that meets it, and can be certified.
            Below 1, at least this share of a rule's rows have the class, and no rule is called
            proved. Such rules are shorter, and cover more.

        Returns
        -------
        RulesResult
            The `rules`, and their `coverage` of the rows of the class.

        Raises
        ------
        QueryError
            If the Explainer has no data, the class is unknown, or an option is out of range.
        DataError
            If the Explainer came from a pickle, which does not hold the data's rows.

        Examples
        --------
        >>> import xailogic as xl
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> ages = [[age] for age in range(20, 60)]
        >>> tree = DecisionTreeClassifier().fit(ages, ["no"] * 15 + ["yes"] * 25)
        >>> found = xl.Explainer(tree, data=ages).rules("yes")
        >>> [rule.text for rule in found.rules], found.coverage
        (['x0 >= 35'], 1.0)
        """
        return self.ask(Rules(label=label, limit=limit, precision=precision))

    def robustness(
        self,
        row: Any,
        radius: float,
        distance: str = "linf",
        weights: Weights = None,
        frozen: Features = (),
        *,
        tolerance: float | None = None,
        above: float | None = None,
        below: float | None = None,
    ) -> RobustnessResult:
        """Prove or refute that every instance near a row has the row's class.

        Parameters
        ----------
        row : sequence, dict, pandas.Series or one-row data frame
            The instance to explain. A dict or a Series is matched to the features by name.
        radius : float
            How far the row may move. An instance at exactly this distance counts.
        distance : {"l0", "l1", "l2", "linf"}, default "linf"
            How distance is measured: by the number of changes, the sum of the moves, the Euclidean
            distance, or the largest move.
        weights : dict of feature to float, optional
            What one unit of each feature's move counts for, 1 by default. A changed category costs
            its weight.
        frozen : list of str or int, optional
            Features that keep the row's values.
        tolerance : float, optional
            For a regressor, how far the output may move from the row's own.
        above, below : float, optional
            Ask about a range of the output, and not about the class. A regressor's default is the
            population's median. See the manual's page on regressors.

        Returns
        -------
        RobustnessResult
            Whether it `holds`. If not, `instance` is within the radius and has another class.

        Raises
        ------
        DataError
            If the row does not fit the model, or breaks `assume`.
        QueryError
            If an option names an unknown feature or class, or has a bad value.

        Examples
        --------
        >>> import xailogic as xl
        >>> from xailogic.examples import loan_model
        >>> ex = xl.Explainer(loan_model())
        >>> row = {"age": 30, "income": 50, "debt": 35, "owner": 0}
        >>> ex.robustness(row, 14, frozen=["owner"]).holds
        True
        >>> ex.robustness(row, 15, frozen=["owner"]).holds
        False
        """
        return self.ask(
            Robustness(
                radius=radius,
                distance=distance,
                weights=weights,
                frozen=frozen,
                tolerance=tolerance,
                above=above,
                below=below,
            ),
            row,
        )

    def safe_radius(
        self,
        row: Any,
        distance: str = "linf",
        weights: Weights = None,
        frozen: Features = (),
        *,
        tolerance: float | None = None,
        above: float | None = None,
        below: float | None = None,
    ) -> SafeRadiusResult:
        """Measure how far a row can move before its class can change.

        Parameters
        ----------
        row : sequence, dict, pandas.Series or one-row data frame
            The instance to explain. A dict or a Series is matched to the features by name.
        distance : {"l0", "l1", "l2", "linf"}, default "linf"
            How distance is measured: by the number of changes, the sum of the moves, the Euclidean
            distance, or the largest move.
        weights : dict of feature to float, optional
            What one unit of each feature's move counts for, 1 by default. A changed category costs
            its weight.
        frozen : list of str or int, optional
            Features that keep the row's values.
        tolerance : float, optional
            For a regressor, how far the output may move from the row's own.
        above, below : float, optional
            Ask about a range of the output, and not about the class. A regressor's default is the
            population's median. See the manual's page on regressors.

        Returns
        -------
        SafeRadiusResult
            The `radius`. The row is robust at every smaller radius, and not at this one.

        Raises
        ------
        DataError
            If the row does not fit the model, or breaks `assume`.
        QueryError
            If an option names an unknown feature or class, or has a bad value.

        Examples
        --------
        >>> import xailogic as xl
        >>> from xailogic.examples import loan_model
        >>> ex = xl.Explainer(loan_model())
        >>> row = {"age": 30, "income": 50, "debt": 35, "owner": 0}
        >>> ex.safe_radius(row, frozen=["owner"]).radius
        15.0
        """
        return self.ask(
            SafeRadius(
                distance=distance,
                weights=weights,
                frozen=frozen,
                tolerance=tolerance,
                above=above,
                below=below,
            ),
            row,
        )

    def monotonicity(
        self, feature: FeatureKey, increasing: bool = True, *, gap: float | None = None
    ) -> MonotonicityResult:
        """Prove or refute that raising one feature never moves the prediction the wrong way.

        Classes are ordered as in `model.classes`. A model with a cut-off follows the order of its
        output.

        Parameters
        ----------
        feature : str or int
            The feature that is raised, by name or by index.
        increasing : bool, default True
            Whether the prediction must never fall as the feature rises, or never rise.
        gap : float, optional
            Test the probability in place of the class: it may move the wrong way by at most this
            much.

        Returns
        -------
        MonotonicityResult
            Whether it `holds`. If not, `witnesses` has two instances that differ only in the
            feature, the smaller value first.

        Raises
        ------
        QueryError
            If the feature is unknown, or its categories have no order.

        Examples
        --------
        >>> import xailogic as xl
        >>> from xailogic.examples import loan_model
        >>> ex = xl.Explainer(loan_model())
        >>> ex.monotonicity("income").holds
        True
        >>> ex.monotonicity("debt").holds
        False
        """
        return self.ask(Monotonicity(feature=feature, increasing=increasing, gap=gap))

    def fairness(
        self,
        features: Features,
        row: Any = None,
        *,
        gap: float | None = None,
        favourable: Hashable = None,
        above: float | None = None,
        below: float | None = None,
    ) -> FairnessResult:
        """Prove or refute that changing only the protected features never changes a class.

        This rules out a direct effect, and no more: other features may act as proxies.

        Parameters
        ----------
        features : list of str or int
            The protected features. A column that only the data has may be named too.
        row : sequence, dict, pandas.Series or one-row data frame, optional
            Ask about this row alone, and not about every instance.
        gap : float, optional
            Test the probability in place of the class: it may move by at most this much.
        favourable : label, optional
            The class that people want. Only its adverse-impact ratio is then given.
        above, below : float, optional
            Ask about a range of the output, and not about the class. A regressor's default is the
            population's median. See the manual's page on regressors.

        Returns
        -------
        FairnessResult
            Whether it `holds`. If not, `witnesses` shows a change. With a population it also has
            `rows_affected`, `outcome_rates`, `adverse_impact_ratio` and `proxies`.

        Raises
        ------
        DataError
            If the row does not fit the model, or breaks `assume`.
        QueryError
            If an option names an unknown feature or class, or has a bad value.

        Examples
        --------
        >>> import xailogic as xl
        >>> from xailogic.examples import loan_applicants, loan_model
        >>> ex = xl.Explainer(loan_model(), data=loan_applicants())
        >>> ex.fairness(["age"]).holds
        True
        >>> ex.fairness(["owner"]).rows_affected
        109
        """
        question = Fairness(
            features=features, gap=gap, favourable=favourable, above=above, below=below
        )
        return self.ask(question, row)

    def dependence(self) -> DependenceResult:
        """Find the features whose change alone changes the class of some instance.

        Returns
        -------
        DependenceResult
            The features that the class `depends_on`, and those for which it `never_matters`.

        Examples
        --------
        >>> import xailogic as xl
        >>> from xailogic.examples import loan_model
        >>> ex = xl.Explainer(loan_model())
        >>> ex.dependence().never_matters
        ['age']
        """
        return self.ask(Dependence())

    def check_rule(
        self, when: str | None = None, then: Any = None, never: Any = None
    ) -> RuleResult:
        """Prove or refute that every instance that meets a condition has a permitted class.

        Parameters
        ----------
        when : str, optional
            A condition on an instance `x`, such as "x.income < 20". By default every instance meets
            it.
        then : label or list of labels, optional
            The class that every such instance must have, or those that it may have.
        never : label or list of labels, optional
            The classes that no such instance may have. Give either `then` or `never`.

        Returns
        -------
        RuleResult
            Whether it `holds`. If not, `witnesses` has an instance that breaks the rule.

        Raises
        ------
        QueryError
            If the condition is not well formed, or a class is unknown.

        Examples
        --------
        >>> import xailogic as xl
        >>> from xailogic.examples import loan_model
        >>> ex = xl.Explainer(loan_model())
        >>> ex.check_rule("x.income < 25", then="refuse").holds
        True
        >>> ex.check_rule("x.debt > 40", never="approve").holds
        False
        """
        return self.ask(Rule(when=when, then=then, never=never))

    def output_range(
        self,
        when: str | None = None,
        label: Hashable = None,
        *,
        at_least: float | None = None,
        at_most: float | None = None,
    ) -> OutputRangeResult:
        """Find the least and the greatest output that any instance can have.

        The output is a regressor's value, or a classifier's probability of one class.

        Parameters
        ----------
        when : str, optional
            A condition on the instances `x`, such as "x.age < 30". By default all are meant.
        label : label, optional
            The class whose probability is meant. The default is the second of two.
        at_least, at_most : float, optional
            Limits that every output must keep to. The result's `holds` says whether it does.

        Returns
        -------
        OutputRangeResult
            The ends `low` and `high`, each with a witness. If time runs out they are what was
            reached, and `low_bound` and `high_bound` are what is proved.

        Raises
        ------
        QueryError
            If `when` is not well formed, or the model has no such output.

        Examples
        --------
        >>> import xailogic as xl
        >>> from sklearn.tree import DecisionTreeRegressor
        >>> tree = DecisionTreeRegressor().fit([[20], [30], [50], [60]], [100, 120, 200, 260])
        >>> prices = xl.Explainer(tree).output_range("x.x0 <= 50")
        >>> prices.low, prices.high
        (100.0, 200.0)
        """
        return self.ask(OutputRange(when=when, label=label, at_least=at_least, at_most=at_most))

    def rectify(self, when: str, then: Hashable) -> Model:
        """Make a model that obeys a rule, and is otherwise unchanged.

        Parameters
        ----------
        when : str
            A condition on an instance `x`, such as "x.age < 18".
        then : label
            The class to give wherever the condition holds.

        Returns
        -------
        Model
            A model that gives `then` wherever `when` holds, and this model's class elsewhere.

        Raises
        ------
        QueryError
            If the condition is not well formed or no instance meets it, or the class is unknown.
        LimitError
            If the new model would be too large.
        Undecided
            If time runs out.

        Examples
        --------
        >>> import xailogic as xl
        >>> from xailogic.examples import loan_model
        >>> ex = xl.Explainer(loan_model())
        >>> fixed = ex.rectify("x.age < 18", then="refuse")
        >>> fixed.predict([[17, 50, 10, 1], [18, 50, 10, 1]]).tolist()
        ['refuse', 'approve']
        """
        refuse_regressor(self.model, "rectifying")
        with self.workspace.lock, finishing("the model was rectified"):
            deadline = Deadline.after(self.time_limit)
            premise = statement("when", when, self.model, deadline)
            return rectify(self.workspace, premise, then, deadline)

    def audit(self, path: str | os.PathLike[str]) -> list[Result]:
        """Prove or refute each property in an audit file.

        Parameters
        ----------
        path : str or path
            A TOML file with a `[[property]]` table for each property, and perhaps an `assume`.

        Returns
        -------
        list of Result
            A result for each property, with its name in `property_name`.

        Raises
        ------
        QueryError
            If the file cannot be read or a property is not well formed. Nothing is answered then.

        Examples
        --------
        >>> import pathlib, tempfile
        >>> import xailogic as xl
        >>> from xailogic.examples import loan_model
        >>> ex = xl.Explainer(loan_model())
        >>> text = 'property = [{name = "no age effect", kind = "fairness", features = ["age"]}]'
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = pathlib.Path(folder, "audit.toml")
        ...     _ = path.write_text(text)
        ...     results = ex.audit(path)
        >>> [(result.property_name, result.holds) for result in results]
        [('no age effect', True)]
        """
        return list(run_audit(self.workspace, read_audit(path), self.time_limit))

    def query(self, text: str, /, **bindings: Any) -> QueryResult:
        """Answer a formula of the query language, DT-FOIL.

        A free variable that has no binding is solved for. A formula without one is true or false.

        Parameters
        ----------
        text : str
            A formula of the query language, after any definitions.
        **bindings
            A value for some of the names in the text: a row, with None where it is undefined, or
            another model.

        Returns
        -------
        QueryResult
            Whether the formula `holds`, and the solved variables in `values`.

        Raises
        ------
        QueryError
            If the text is not well formed for this model. The message shows the place.
        DataError
            If a bound row does not fit the model.

        Examples
        --------
        >>> import xailogic as xl
        >>> from xailogic.examples import loan_model
        >>> ex = xl.Explainer(loan_model())
        >>> ex.query("min x: SR(u, x) by size", u=[30, 50, 35, 0]).values
        {'x': [None, None, 35, 0]}
        """
        return cast(QueryResult, self.ask(Query(text=text, bindings=bindings)))

    def run(self, program: str | Path, /, **bindings: Any) -> ProgramResult:
        """Solve a logic program about the model. If it minimises, the answer is optimal.

        Parameters
        ----------
        program : str or pathlib.Path
            An answer set program over the vocabulary of instances, or the path of a file that holds
            one.
        **bindings
            A value for some of the names in the text: a row, with None where it is undefined, or
            another model.

        Returns
        -------
        ProgramResult
            An answer set: its instances in `values`, its shown `atoms`, and its `cost`.

        Raises
        ------
        QueryError
            If the text is not well formed for this model. The message shows the place.
        DataError
            If a bound row does not fit the model.

        Examples
        --------
        >>> import xailogic as xl
        >>> from xailogic.examples import loan_model
        >>> ex = xl.Explainer(loan_model())
        >>> program = '''
        ...     instance(x).
        ...     :- not subsumed(x, u).
        ...     :- class(u, C), not class(x, C).
        ...     #minimize { 1, F : defined(x, F) }.
        ... '''
        >>> ex.run(program, u=[30, 50, 35, 0]).cost
        2
        """
        return cast(ProgramResult, self.ask(Program(text=program, bindings=bindings)))

    def answers(
        self, text: str | Path, /, limit: int | None = None, program: bool = False, **bindings: Any
    ) -> Enumeration[QueryResult | ProgramResult]:
        """List every answer of a query or a logic program, one at a time.

        Parameters
        ----------
        text : str or pathlib.Path
            A formula or a logic program, or the path of a file that holds one.
        limit : int, optional
            Stop after this many answers.
        program : bool, default False
            Whether `text` is a logic program. A path that ends in .lp always is.
        **bindings
            A value for some of the names in the text: a row, with None where it is undefined, or
            another model.

        Returns
        -------
        Enumeration of QueryResult or ProgramResult
            The answers. Each is searched for only when it is asked for.

        Raises
        ------
        QueryError
            If the text is not well formed for this model. The message shows the place.
        DataError
            If a bound row does not fit the model.

        Examples
        --------
        >>> import xailogic as xl
        >>> from xailogic.examples import loan_model
        >>> ex = xl.Explainer(loan_model())
        >>> found = ex.answers("MinimalSR(u, x)", u=[30, 50, 10, 1])
        >>> sorted(answer.features for answer in found)
        [('income', 'debt'), ('income', 'owner')]
        """
        kind = Program if _is_program(text, program) else Query
        question = kind(text=text, bindings=bindings, every=True, limit=limit)
        return cast(Enumeration[QueryResult | ProgramResult], self.ask(question))

    def count(self, text: str | Path, /, program: bool = False, **bindings: Any) -> CountResult:
        """Count the answers of a query or a logic program, without listing them if it can.

        Parameters
        ----------
        text : str or pathlib.Path
            A formula or a logic program, or the path of a file that holds one.
        program : bool, default False
            Whether `text` is a logic program. A path that ends in .lp always is.
        **bindings
            A value for some of the names in the text: a row, with None where it is undefined, or
            another model.

        Returns
        -------
        CountResult
            The exact number in `count`. If that is out of reach, `count` is None, and `at_least`
            and `at_most` are proved bounds that tighten until the time limit.

        Raises
        ------
        QueryError
            If the text is not well formed for this model. The message shows the place.
        DataError
            If a bound row does not fit the model.

        Examples
        --------
        >>> import xailogic as xl
        >>> from xailogic.examples import loan_model
        >>> ex = xl.Explainer(loan_model())
        >>> ex.count("MinimalSR(u, x)", u=[30, 50, 10, 1]).count
        2
        """
        kind = Program if _is_program(text, program) else Query
        return cast(CountResult, self.ask(kind(text=text, bindings=bindings, count=True)))

    def compile(self, text: str | Path, /, to: str, program: bool = False, **bindings: Any) -> str:
        """Write a query or a logic program as one file that a stock solver can run.

        Parameters
        ----------
        text : str or pathlib.Path
            A formula or a logic program, or the path of a file that holds one.
        to : {"lp", "smt2", "cnf", "wcnf", "qdimacs"}
            The format of the file.
        program : bool, default False
            Whether `text` is a logic program. A path that ends in .lp always is.
        **bindings
            A value for some of the names in the text: a row, with None where it is undefined, or
            another model.

        Returns
        -------
        str
            The file's contents.

        Raises
        ------
        QueryError
            If the text is not well formed for this model. The message shows the place.
        DataError
            If a bound row does not fit the model.
        Undecided
            If time runs out.

        Examples
        --------
        >>> import xailogic as xl
        >>> from xailogic.examples import loan_model
        >>> ex = xl.Explainer(loan_model())
        >>> "p cnf" in ex.compile("Full(x) and Pos(x)", "cnf")
        True
        """
        from xailogic.dtfoil.export.exports import compiled_text

        refuse_regressor(self.model, "a query")
        with self.workspace.lock, finishing("the query was compiled"):
            deadline = Deadline.after(self.time_limit)
            return compiled_text(
                self.workspace, text, bindings, to, _is_program(text, program), deadline
            )

    def explain_many(self, rows: Any, kind: str = "reason", **options: Any) -> "Batch":
        """Ask one question about each row of a table.

        A row that fails costs no other row: it gets an entry in the batch's `errors`.

        Parameters
        ----------
        rows : data frame, matrix, path or iterable of rows
            The rows to ask about.
        kind : str, default "reason"
            The name of the method to call on each row.
        **options
            That method's options, and any of these. `jobs` is the number of processes, or -1 for
            every core. `output` is a .csv or .jsonl file that gets each row as it finishes.
            `resume` skips the rows that the file has. `progress` shows a bar.
            `target` or `against` may hold a class for each row.

        Returns
        -------
        Batch
            The results in the order of the rows. `to_frame()` gives them as a table.

        Raises
        ------
        QueryError
            If the kind or an option is wrong.
        DataError
            If the table cannot be read.

        Examples
        --------
        >>> import xailogic as xl
        >>> from xailogic.examples import loan_applicants, loan_model
        >>> ex = xl.Explainer(loan_model(), data=loan_applicants())
        >>> batch = ex.explain_many(loan_applicants()[:3], "counterfactual")
        >>> [len(result.features) for result in batch]
        [1, 1, 1]
        """
        from xailogic.batch import explain_many

        return explain_many(self, rows, kind, **options)


def _is_program(text: str | Path, program: bool) -> bool:
    return program or (isinstance(text, Path) and text.suffix == ".lp")
